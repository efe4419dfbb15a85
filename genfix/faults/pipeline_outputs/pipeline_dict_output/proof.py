from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import QUESTIONS
from genfix.toys.vision import chat

_SCORED = {"num_beams": 2, "max_new_tokens": 3, "return_dict_in_generate": True, "output_scores": True}


@demonstrates("the steps of scores in a text-to-text record", 3)
def text_to_text() -> int:
    return len(pipeline_toys.text_to_text()(QUESTIONS[0], **_SCORED)[0].get("scores", ()))


@demonstrates("the steps of scores in an image-text record", 3, needs=("PIL",))
def image_text() -> int:
    return len(vision_toys.image_text()(text=chat(0), generate_kwargs=dict(_SCORED))[0].get("scores", ()))

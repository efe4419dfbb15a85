from typing import Any

from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import make
from genfix.toys.vision import chat


@demonstrates("what a text-to-audio pipeline adds to its model's config", [])
def the_models_config() -> Any:
    model = pipeline_toys.voice(sampling_rate=1).model
    model.generation_config = toys.scripted_model().generation_config
    model.generation_config.marker = "of the generation config"
    make("text-to-audio", model, tokenizer=toys.tokenizer())
    return [name for name in vars(model.config) if name == "marker"]


@demonstrates("a caller's generate_kwargs after an image-text call", ["do_sample"], needs=("PIL",))
def the_callers_dict() -> Any:
    options = {"do_sample": False}
    vision_toys.image_text()(text=chat(0), generate_kwargs=options, max_new_tokens=1)
    return list(options)

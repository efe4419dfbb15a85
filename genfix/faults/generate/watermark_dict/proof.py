import transformers

from genfix import toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("whether a watermark as a dict gives the text of its config", True)
def as_a_dict() -> bool:
    require("4.41")
    model, forms = toys.random_model(), ({"bias": 9.0}, transformers.WatermarkingConfig(bias=9.0))
    texts = [toys.answers(model, "one", watermarking_config=form, max_new_tokens=5) for form in forms]
    return texts[0] == texts[1]

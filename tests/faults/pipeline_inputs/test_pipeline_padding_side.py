import pytest
import transformers

from genfix import toys
from tests.support import assert_stands_aside, mends, needs

PATCH = "pipeline-padding-side"
PROMPTS = ["yes", "the sky is", "one two"]
SHORT = {"max_new_tokens": 3, "do_sample": False}


def test_near_miss_a_tokenizer_that_pads_left_is_as_stock():
    pipe = toys.pipeline(toys.random_model())
    assert_stands_aside(lambda: pipe(PROMPTS, batch_size=2, max_new_tokens=3, do_sample=True), [PATCH])


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}])
@mends(PATCH, helped_by=["beam-done-mask"])
def test_a_tokenizer_that_pads_right_gives_the_lone_results_and_is_not_changed(options):
    pipe = toys.pipeline(toys.random_model(eos=None), padding_side="right")
    assert pipe(PROMPTS, batch_size=3, **SHORT, **options) == [pipe(p, **SHORT, **options) for p in PROMPTS]
    assert pipe.tokenizer.padding_side == ("right" if needs(PATCH) else "left")


def test_near_miss_an_encoder_keeps_its_padding_on_the_right():
    pipe = transformers.TextGenerationPipeline(
        toys.random_model("t5"), toys.tokenizer(padding_side="right"), device="cpu"
    )
    assert_stands_aside(lambda: pipe(PROMPTS, batch_size=3, return_tensors=True, **SHORT), [PATCH])

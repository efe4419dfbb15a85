import pytest
import transformers

from genfix.verify import toys
from genfix.verify.pipeline_toys import make, texts
from tests.faults.pipelines import (
    CAPTIONS,
    IMAGE_TEXT,
    TEXT_TO_TEXT,
    each,
)
from tests.support import assert_same_as_stock, mends, within

PATCH = "pipeline-option-order"


def shares(standing=(), of_task=None, call=(), **constructor):
    """The words that follow ":" in 40 tries. Sampling at the pipeline's 0.7 gives both."""
    model = toys.scripted_model(choices={":": {"yes": 0.3, "no": 0.0}})
    model.generation_config.update(**dict(standing))
    model.config.task_specific_params = of_task and {"text-generation": of_task}
    pipe = make("text-generation", model, tokenizer=toys.tokenizer(), **constructor)
    results = pipe([":"] * 40, batch_size=40, max_new_tokens=1, return_tensors=True, **dict(call))
    return {toys.spell(records[0]["generated_token_ids"][-1:]) for records in results}


@pytest.mark.parametrize("sources", [{}, {"of_task": {"do_sample": True}}, {"do_sample": False}])
def test_near_miss_no_two_sources_differ(sources):
    assert_same_as_stock(lambda: shares(**sources), PATCH)


@mends(PATCH)
def test_the_constructor_beats_the_task():
    assert shares(of_task={"do_sample": True}, do_sample=False) == {"yes"}


@mends(PATCH, faulty=False)
def test_the_call_beats_the_constructor_and_the_task_beats_the_checkpoint():
    assert shares(do_sample=False, call={"do_sample": True}) == {"yes", "no"}
    if not within("5.20.0"):  # From then on, no task's parameters are read.
        assert shares({"do_sample": True, "temperature": 0.01}, {"temperature": 2.0}) == {"yes", "no"}


@mends(PATCH, faulty=not within("5.16.0"))
def test_the_checkpoint_beats_the_pipeline():
    assert shares({"do_sample": True, "temperature": 0.01}) == {"yes"}


@mends(PATCH, helped_by=["explicit-config"], faulty=not within("5.16.0"))
def test_a_checkpoint_that_says_not_to_sample():
    assert shares({"do_sample": False}) == {"yes"}


@mends(PATCH)
def test_the_constructors_config_holds_and_is_not_changed():
    config = transformers.GenerationConfig(do_sample=True, temperature=0.01)
    before = config.to_dict()
    assert shares(of_task={"do_sample": True, "temperature": 2.0}, generation_config=config) == {"yes"}
    assert config.to_dict() == before


@each(TEXT_TO_TEXT, IMAGE_TEXT, CAPTIONS)
@mends(PATCH, faulty=within("4.54.0", "5.16.0"))
def test_the_siblings_take_the_checkpoints_limit_and_beams(task):
    options = {"max_new_tokens": 3, "num_beams": 2}
    assert texts(task.call(task.build(standing=options), task.items(1))) == task.right(options, 1)

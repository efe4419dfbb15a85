import pytest
import transformers

from genfix import toys
from tests.support import as_subclass, assert_same_as_stock, assert_stands_aside, mends, since

PATCH = "stop-strings-no-eos"
SCRIPT = "one two three STOP one"
pytestmark = since("4.41.0")


def answers(*prompts, eos=None, **options):
    model = toys.scripted_model(SCRIPT, eos=eos)
    return toys.answers(model, *prompts, max_new_tokens=6, **toys.stop_string("STOP"), **options)


@pytest.mark.parametrize(("prompts", "eos"), [(["one"], None), (["one", "one"], None), (["three", "one"], toys.EOS)])
def test_near_miss_rows_that_end_together_or_an_eos(prompts, eos):
    assert_same_as_stock(lambda: answers(*prompts, eos=eos, do_sample=True), PATCH)


@pytest.mark.parametrize("do_sample", [False, True])
@mends(PATCH)
def test_each_row_is_as_alone_and_then_padded(do_sample):
    prompts = ["two", "three", "STOP"]
    batched = [answer.replace(" <pad>", "") for answer in answers(*prompts, do_sample=do_sample)]
    assert batched == [answers(prompt)[0] for prompt in prompts]


@pytest.mark.parametrize(("prompts", "eos"), [(["one"], None), (["three", "one"], toys.EOS)])
def test_near_miss_one_row_or_an_eos_counts_no_hit(prompts, eos):
    assert_stands_aside(lambda: answers(*prompts, eos=eos), PATCH)


def test_near_miss_no_stop_string_or_no_pad_token():
    model = toys.scripted_model(SCRIPT, eos=None)
    inputs = toys.batch(model, [5], [6]) | {"max_new_tokens": 2}
    assert_stands_aside(lambda: model.generate(**inputs), PATCH)
    model.generation_config.pad_token_id = model.config.pad_token_id = None
    assert_stands_aside(lambda: model.generate(**inputs, **toys.stop_string("STOP")), PATCH)


@mends(PATCH)
def test_two_rows_are_enough():
    assert answers("two", "three") == ["three STOP", "STOP <pad>"]


def test_near_miss_a_list_that_combines_its_criteria_in_its_own_way():
    class Own(transformers.StoppingCriteriaList):
        pass

    def criteria(self, *args, **kwargs):
        return Own(type(self).__base__._get_stopping_criteria(self, *args, **kwargs))

    model = as_subclass(toys.scripted_model(SCRIPT, eos=None), _get_stopping_criteria=criteria)
    assert_stands_aside(
        lambda: toys.answers(model, "two", "three", max_new_tokens=3, **toys.stop_string("STOP")), PATCH
    )

import pytest
import torch
import transformers

from genfix import toys
from tests.support import assert_stands_aside, mends, since

PATCH = "stop-strings-short"
pytestmark = since("4.41.0")


@pytest.mark.parametrize("stops", [["sky is"], ["!", "sky is"]])
def test_near_miss_a_string_that_spans_tokens_gets_stocks_table(stops):
    assert_stands_aside(lambda: transformers.StopStringCriteria(toys.tokenizer(), stops).embedding_vec, PATCH)


@pytest.mark.parametrize("stops", [["!"], ["k"], [",", "y"]])
@mends(PATCH)
def test_the_criterion_fires_at_each_token_that_holds_the_string(stops):
    tokenizer, ids = toys.tokenizer(), toys.tokens("the sky , yes ! no")
    transformers.generation.stopping_criteria.STOP_STRING_EMBEDDING_CACHE.clear()
    criterion = transformers.StopStringCriteria(tokenizer, stops)
    fired = [bool(criterion(torch.tensor([ids[: index + 1]]), None)) for index in range(len(ids))]
    assert fired == [any(stop in tokenizer.decode([index]) for stop in stops) for index in ids]

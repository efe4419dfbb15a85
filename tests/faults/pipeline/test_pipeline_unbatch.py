from collections import namedtuple

import numpy as np
import pytest
import torch
from transformers.pipelines.pt_utils import PipelineIterator
from transformers.utils import ModelOutput

import genfix
from genfix.verify import toys
from genfix.verify.pipeline_toys import asked
from tests.faults.pipelines import DOCUMENTS, GREEDY
from tests.support import SCORED, assert_identical, assert_same_as_stock, mends, since, within

PATCH = "pipeline-unbatch"
Pair = namedtuple("Pair", "left right")


def unbatch(*batches, size):
    return list(PipelineIterator(batches, lambda batch: batch, {}, loader_batch_size=size))


def details(inputs):
    """Outputs with two rows for each of `inputs`."""
    rows = torch.tensor([[10 * number, 10 * number + 1] for number in inputs]).flatten()
    return {"rows": rows, "steps": ((rows, None), (rows + 2, rows + 4)), "layers": [rows, rows], "none": None} | {
        "deeper": {"pair": Pair(rows, rows[::2]), "constant": torch.tensor(7), "shape": (2, 3)}
    }


def test_near_miss_what_stock_splits_rightly_does_not_change():
    rows = torch.arange(8).view(2, 4)
    batch = {"logits": rows, "names": ("a", "b"), "each": tuple(rows), "by_number": {0: "x", 1: "y"}, "none": None}
    batch |= {"hidden_states": (rows, rows, rows), "output": ModelOutput({"a": rows}), "dicts": [{"a": 1}, {"a": 2}]}
    assert_same_as_stock(lambda: unbatch(batch, size=2))


@pytest.mark.parametrize("nested_first", [False, True])
@mends(PATCH)
def test_nested_values_are_cut_to_each_inputs_rows(nested_first):
    def batch(inputs):
        parts = [("id", torch.tensor(inputs)), ("details", details(inputs))]
        return dict(reversed(parts) if nested_first else parts)

    items = unbatch(batch([0, 1, 2]), batch([3, 4]), size=3)
    assert_identical([item["details"] for item in items], [details([number]) for number in range(5)])


@mends(PATCH)
def test_nested_arrays_and_lists_with_an_entry_for_each_input():
    nested = {"array": np.arange(4), "names": ["a", "b"], "several": [1, 2, 3, 4]}
    second = unbatch({"id": [0, 1], "nested": nested}, size=2)[1]["nested"]
    assert (second["array"].tolist(), second["names"], second["several"]) == ([2, 3], "b", [3, 4])


@mends(PATCH)
def test_a_tuple_of_steps_stays_one_when_a_ragged_batch_matches_its_length():
    batches = [{"id": ids, "steps": (ids, -ids)} for ids in (torch.tensor([1, 2, 3]), torch.tensor([4, 5]))]
    assert [torch.cat(item["steps"]).tolist() for item in unbatch(*batches, size=3)] == [[n, -n] for n in range(1, 6)]


@mends(PATCH)
def test_top_level_values_that_hold_whole_batches():
    def batch(ids):
        ids = torch.tensor(ids)[:, None]
        output = ModelOutput({"last": ids, "layers": (ids, ids, ids)})
        return {
            "id": ids,
            "pair": (ids, -ids),
            "layers": [ids] * 3,
            "rows": ids.repeat_interleave(2, 0),
            "output": output,
        }

    expected = [batch([number]) for number in (1, 2)]
    assert_identical(unbatch(batch([1, 2]), size=2), [e | {"output": e["output"].to_tuple()} for e in expected])


@pytest.mark.skipif(not within("4.52.0", "5.23.0"), reason="only these releases make a nested dict")
@mends(PATCH)
def test_the_text_pipeline_no_longer_raises():
    pipe = toys.pipeline(toys.random_model(eos=None))
    results = pipe(["yes", "the sky"], batch_size=2, max_new_tokens=3, do_sample=False, **SCORED)
    assert [len(records) for records in results] == [1, 1]


@since("4.49.0")
def test_without_its_own_patch_a_donut_batch_is_right_or_says_why_not():
    genfix.apply(PATCH)
    pipe = DOCUMENTS.with_options(GREEDY)[0]
    assert pipe([asked(0), asked(2)], batch_size=2) == pipe([asked(0), asked(2)], batch_size=1)
    with pytest.raises(ValueError, match=r"differ in length.*batch_size=1"):
        pipe([asked(0), asked(1)], batch_size=2)

from collections import UserDict, namedtuple

import numpy as np
import pytest
import torch
import transformers
from transformers.pipelines.pt_utils import PipelineIterator
from transformers.utils import ModelOutput

import genfix
from genfix import toys
from genfix.toys.vision import asked
from tests.faults.pipelines import DOCUMENTS, GREEDY, result_or_error
from tests.support import (
    SCORED,
    assert_identical,
    assert_same_as_stock,
    assert_stands_aside,
    hits_of,
    mends,
    since,
    within,
)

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


ROWS = torch.arange(8).view(4, 2)
# For a batch of two: a value, and the second input's share of it.
SHARES = {
    "a list of one layer": ([ROWS], [ROWS[2:]]),
    "as many steps as inputs": ((ROWS, ROWS), (ROWS[2:], ROWS[2:])),
    "as many flat steps as inputs": ((ROWS[:2, 0], ROWS[:2, 1]), (ROWS[1:2, 0], ROWS[1:2, 1])),
    "more flat steps than inputs": ((ROWS[:, 0],) * 3, (ROWS[2:, 0],) * 3),
    "a user's dict": (UserDict(a=ROWS), UserDict(a=ROWS[2:])),
    "a model's output in a dict": ({"a": ModelOutput({"b": ROWS})}, {"a": ModelOutput({"b": ROWS[2:]})}),
    "rows that do not divide": ({"a": ROWS[:3], "b": [1, 2, 3]}, {"a": ROWS[:3], "b": [1, 2, 3]}),
    "a ragged list": ({"a": [ROWS[:2], ROWS[:3]]}, {"a": ROWS[:3]}),
    "a dict with only some numbers": ({0: ROWS}, {0: ROWS[2:]}),
}


@pytest.mark.parametrize("name", SHARES)
@mends(PATCH)
def test_each_kind_of_value(name):
    value, share = SHARES[name]
    assert_identical(unbatch({"id": [0, 1], "value": value}, size=2)[1], {"id": 1, "value": share})


@pytest.mark.parametrize("key", ["hidden_states", "attentions"])
@mends(PATCH)
def test_layers_within_steps(key):
    assert_identical(unbatch({"id": [0, 1], key: ((ROWS,),)}, size=2)[1][key], ((ROWS[2:],),))


@pytest.mark.parametrize(
    "values",
    [
        {"rows": ROWS[:3], "one": ROWS[:2], "list": [ROWS, ROWS], "text": "ab"},
        {"flat": (ROWS[:, 0], ROWS[:, 1]), "ragged": (ROWS[:2], ROWS[:3]), "longer": [1, 2, 3]},
        {"attentions": (ROWS,), "past_key_values": (ROWS, ROWS), "output": ModelOutput({"a": ROWS[:2]})},
    ],
)
def test_near_miss_values_that_are_left_to_stock_count_no_hit(values):
    assert_stands_aside(lambda: unbatch({"id": [0, 1], **values}, size=2), PATCH)
    assert_stands_aside(lambda: unbatch(ROWS, size=4), PATCH)
    assert_stands_aside(lambda: unbatch(values, size=None), PATCH)


@pytest.mark.parametrize(
    ("inputs", "more", "count"),
    [({"id": [0, 1]}, {"rows": ROWS}, 2), (None, {"id": [0, 1]}, 2), (None, {}, 4)],
    ids=["by the inputs", "by another output", "by its own rows"],
)
@mends(PATCH)
def test_a_batch_whose_first_output_is_nested_is_counted(inputs, more, count):
    items = PipelineIterator([inputs], lambda _: {"first": {"rows": ROWS}, **more}, {}, loader_batch_size=4)
    assert_identical([item["first"]["rows"] for item in items], list(ROWS.chunk(count)))


@mends(PATCH)
def test_a_first_output_of_none_and_a_value_that_a_later_batch_lacks_or_gains():
    assert unbatch({"none": None, "id": [0, 1]}, size=2) == [{"none": None, "id": number} for number in (0, 1)]
    batches = [{"id": [0, 1], name: {"x": ["a", "b"]}} for name in ("early", "late")]
    assert [list(item.values()) for item in unbatch(*batches, size=2)] == [[0, {"x": "a"}], [1, {"x": "b"}]] * 2


@pytest.mark.skipif(not within("4.45.0", "4.56.0"), reason="only these releases index a cache by input")
@pytest.mark.parametrize("layers", [1, 2])
def test_a_cache_is_left_out_only_if_it_has_too_few_layers(layers):
    cache, items = transformers.DynamicCache.from_legacy_cache([(torch.ones(2, 1, 1, 1),) * 2] * layers), []
    hits = hits_of(PATCH, lambda: items.extend(unbatch({"id": [0, 1], "past_key_values": cache}, size=2)))
    assert (hits, list(items[1])) == ((1, ["id"]) if layers == 1 else (0, ["id", "past_key_values"]))


@pytest.mark.parametrize(
    ("prompts", "more", "is_refused"),
    [
        ([[5, 6, 0], [5, 6, 7]], {}, True),
        ([[5, 6, 0], [5, 6, 7]], {"decoder_attention_mask": None}, False),
        ([[5, 6, 0], [5, 6, 0]], {}, False),
        ([[5, 0, 7], [0, 6, 7]], {}, False),
    ],
)
def test_only_decoder_prompts_that_end_in_unmasked_padding_are_refused(prompts, more, is_refused):
    def run(**outputs):
        inputs = {"decoder_input_ids": torch.tensor(prompts), **more}
        return list(PipelineIterator([inputs], lambda _: {"id": [0, 1], **outputs}, {}, loader_batch_size=2))

    def crashing_on_stock():
        return run(sequences=ROWS[:2], scores=(ROWS,))

    def refused():
        with pytest.raises(ValueError, match="differ in length"):
            crashing_on_stock()

    assert_stands_aside(lambda: run(sequences=ROWS[:2]), PATCH)
    assert hits_of(PATCH, lambda: run(scores=(ROWS,))) == 2
    if is_refused:
        assert hits_of(PATCH, refused) == 1
    else:
        assert hits_of(PATCH, crashing_on_stock) == 2


@pytest.mark.parametrize("batch", [{}, {"first": {"name": "a"}}, {"first": None}], ids=str)
def test_near_miss_a_batch_that_cannot_be_counted_keeps_stocks_ending(batch):
    assert_stands_aside(result_or_error(unbatch, batch, size=2), PATCH)


def test_a_later_batch_without_the_nested_value_counts_no_hit():
    assert hits_of(PATCH, lambda: unbatch({"id": [0, 1], "nested": {"x": ROWS}}, {"id": [2, 3]}, size=2)) == 2


def test_a_batch_that_stock_has_begun_goes_on_with_each_inputs_own_rows():
    items = iter(PipelineIterator([{"id": [0, 1], "rows": ROWS}], dict, {}, loader_batch_size=2))
    next(items)
    genfix.apply(PATCH)
    assert_identical(next(items), {"id": 1, "rows": ROWS[2:]})


def test_padded_decoder_prompts_are_refused_beside_several_sequences_for_each():
    genfix.apply(PATCH)
    inputs = {"decoder_input_ids": torch.tensor([[5, 0], [5, 6]])}
    with pytest.raises(ValueError, match="differ in length"):
        list(PipelineIterator([inputs], lambda _: {"id": [0, 1], "sequences": ROWS}, {}, loader_batch_size=2))


@pytest.mark.parametrize("inputs", [None, {"id": [0, 1]}, {"decoder_input_ids": [[5, 0], [5, 6]]}], ids=str)
@mends(PATCH)
def test_sequences_with_scores_are_split_where_no_decoder_prompt_was_padded(inputs):
    outputs = {"sequences": ROWS[:2], "scores": (ROWS,)}
    _, second = PipelineIterator([inputs], lambda _: outputs, {}, loader_batch_size=2)
    assert_identical(second, {"sequences": ROWS[1:2], "scores": (ROWS[2:],)})

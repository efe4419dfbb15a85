"""Each input gets its own share of a batch's outputs."""

import pytest
import torch
import transformers
from transformers.pipelines.pt_utils import PipelineIterator

import genfix
from genfix.support.pipelines.unbatch import unbatch_results


@pytest.mark.parametrize("only", [[], "pipeline-unbatch"])
@pytest.mark.parametrize("times", [1, 2])
def test_several_rows_for_each_input_and_a_lone_input_whose_outputs_stay_whole(only, times):
    def forward(inputs):
        return transformers.BatchEncoding({"rows": inputs["ids"].repeat_interleave(2)})

    with genfix.patched(only=only):
        batches = [{"option": "x", "ids": torch.tensor(ids)} for ids in ([1, 2], [3])]
        results = PipelineIterator(PipelineIterator(batches, forward, {}, loader_batch_size=2), lambda x: x, {})
        for _ in range(times):
            unbatch_results(results)
        items = list(results)
    assert [item["rows"].tolist() for item in items] == [[1, 1], [2, 2], [3, 3]]
    assert type(items[2]) is transformers.BatchEncoding


def test_code_on_the_iterator_of_batches_sees_each_inputs_own_outputs():
    batches = PipelineIterator([{"ids": torch.tensor([1, 2])}], dict, {}, loader_batch_size=2)
    unbatch_results(PipelineIterator(batches, lambda x: x, {}))
    assert [item["ids"].tolist() for item in batches] == [[1], [2]]

from typing import Any

import torch
from transformers.pipelines.pt_utils import PipelineIterator

from genfix.toys.demonstration import demonstrates


@demonstrates("each input's share of a nested dict", [[10, 11], [20, 21]])
def nested_outputs() -> list[Any]:
    outputs = {"label": ["first", "second"], "details": {"rank": torch.tensor([10, 11, 20, 21])}}
    return [item["details"]["rank"].tolist() for item in PipelineIterator([outputs], dict, {}, loader_batch_size=2)]

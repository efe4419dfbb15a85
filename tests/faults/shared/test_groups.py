"""A batch that runs in groups comes back in its own order."""

import torch

from genfix.support.pipelines.groups import by_groups
from tests.support import assert_identical


def test_each_label_runs_once_and_the_outputs_are_joined_and_padded():
    groups = []

    def run(inputs, label):
        groups.append((label, inputs["names"], inputs["option"]))
        rows = inputs["ids"].repeat_interleave(2)[:, None].expand(-1, label)
        only_here = {"extra": inputs["names"]} if label == 2 else {}
        return {"ids": inputs["ids"], "deep": {"rows": rows}, "scalar": torch.tensor(7), **only_here}

    batch = {"ids": torch.tensor([1, 2, 3]), "names": ["a", "b", "c"], "option": "same"}
    rows = torch.tensor([[1, 1], [2, 9], [3, 3]]).repeat_interleave(2, 0)
    right = {"ids": batch["ids"], "deep": {"rows": rows}, "scalar": torch.tensor(7), "extra": ["a", None, "c"]}
    assert_identical(by_groups(run, batch, [2, 1, 2], 9), right)
    assert groups == [(2, ["a", "c"], "same"), (1, ["b"], "same")]

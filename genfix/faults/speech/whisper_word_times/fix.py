"""The alignment normalises and warps the attention of all steps of the batch, also those after a row's end.

The trigger is a batch whose rows end at different steps. Upstream has no fix.
"""

from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def extract_token_timestamps(stock: Stock, self: Any, /, generate_outputs: Any, **call: Any) -> Any:
    if len(generate_outputs.sequences) == 1 or len(set(steps := _steps_by_row(self, generate_outputs))) == 1:
        return stock(self, generate_outputs, **call)
    hit(__name__)
    frames, times = call.get("num_frames"), []
    for row, count in enumerate(steps):
        if hasattr(frames, "__len__"):
            call["num_frames"] = frames[row * len(frames) // len(steps) :][:1]  # type: ignore[index,arg-type]
        times.append(stock(self, _row_alone(generate_outputs, row, count, max(steps)), **call)[0])
    width = max(map(len, times))
    return torch.stack([torch.cat([row, row[-1:].expand(width - len(row))]) for row in times])


def _steps_by_row(model: Any, outputs: Any) -> list[int]:
    if "beam_indices" in outputs:
        steps = (outputs.beam_indices >= 0).sum(dim=1)
    else:
        new = outputs.sequences[:, -len(outputs.cross_attentions) :]
        ends = torch.isin(new, torch.as_tensor(model.generation_config.eos_token_id, device=new.device))
        steps = (ends.cumsum(dim=1) - ends.long() == 0).sum(dim=1)
    return list(steps.tolist())


def _row_alone(outputs: Any, row: int, steps: int, most: int) -> Any:
    own = slice(row, row + 1)
    sequences = outputs.sequences[own, : outputs.sequences.shape[1] - most + steps]
    if "beam_indices" in outputs:  # They pick this row's attention from all.
        return type(outputs)(
            sequences=sequences, beam_indices=outputs.beam_indices[own], cross_attentions=outputs.cross_attentions
        )
    attentions = tuple(tuple(layer[own] for layer in step) for step in outputs.cross_attentions[:steps])
    return type(outputs)(sequences=sequences, cross_attentions=attentions)

"""Whisper's `_extract_token_timestamps` aligns each row over all steps of the batch, even those after the row's EOS.

If the rows end at different steps, the patch calls it on each row alone, cut to its own steps.
"""

from typing import Any

import torch

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.versions import is_before


def extract_token_timestamps(stock: Stock, self: Any, /, generate_outputs: Any, **call: Any) -> Any:
    if "beam_indices" in generate_outputs and is_before("4.53"):
        generate_outputs = _with_padded_beam_indices(generate_outputs)
    steps = _steps_by_row(self, generate_outputs) if len(generate_outputs.sequences) > 1 else [0]
    # Before 4.54, stock reads the prompt's cross-attention from the batch's first row, for every row.
    reads_the_first_row = len(steps) > 1 and "beam_indices" in generate_outputs and is_before("4.54")
    if len(set(steps)) == 1 and not reads_the_first_row:
        return stock(self, generate_outputs, **call)
    hit(__name__)
    frames, times = call.get("num_frames"), []
    for row, count in enumerate(steps):
        if hasattr(frames, "__len__"):  # Several returned sequences share their file's number of frames.
            call["num_frames"] = frames[row * len(frames) // len(steps) :][:1]  # type: ignore[index,arg-type]
        times.append(stock(self, _row_alone(generate_outputs, row, count, max(steps)), **call)[0])
    width = max(map(len, times))
    return torch.stack([torch.cat([row, row[-1:].expand(width - len(row))]) for row in times])


def _steps_by_row(model: Any, outputs: Any) -> list[int]:
    """How many steps each row took, up to and including its first EOS."""
    if "beam_indices" in outputs:
        steps = (outputs.beam_indices >= 0).sum(dim=1)
    else:
        new = outputs.sequences[:, -len(outputs.cross_attentions) :]
        ends = torch.isin(new, torch.as_tensor(model.generation_config.eos_token_id, device=new.device))
        steps = (ends.cumsum(dim=1) - ends.long() == 0).sum(dim=1)
    return list(steps.tolist())


def _row_alone(outputs: Any, row: int, steps: int, most: int) -> Any:
    """generate()'s output for this row alone. The row took `steps` steps, and the longest took `most`."""
    beams = len(outputs.cross_attentions[0][0]) // len(outputs.sequences)
    own, by_position = slice(row * beams, (row + 1) * beams), {"sequences": outputs.sequences}
    if "beam_indices" in outputs:
        by_position["beam_indices"] = torch.where(outputs.beam_indices < 0, -1, outputs.beam_indices % beams)
    cut = {name: value[row : row + 1, : value.shape[1] - most + steps] for name, value in by_position.items()}
    # Beam search goes on after its best beam has ended, and stock may read one of those steps.
    kept = outputs.cross_attentions if "beam_indices" in outputs else outputs.cross_attentions[:steps]
    return type(outputs)(**cut, cross_attentions=tuple(tuple(layer[own] for layer in step) for step in kept))


def _with_padded_beam_indices(outputs: Any) -> Any:
    """Pads `beam_indices` to the width of `sequences`, and adds one step of cross-attention.

    The alignment expects both, but from 4.50 beam search no longer gives them.
    """
    missing = outputs.sequences.shape[1] - outputs.beam_indices.shape[1]
    if missing <= 0 or is_before("4.50"):
        return outputs
    hit(__name__)
    last_step = tuple(layer[:, :, -1:] for layer in outputs.cross_attentions[-1])
    padded = torch.nn.functional.pad(outputs.beam_indices, (0, missing), value=-1)
    return type(outputs)(
        sequences=outputs.sequences, beam_indices=padded, cross_attentions=(*outputs.cross_attentions, last_step)
    )

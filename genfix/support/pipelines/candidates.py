"""Splits the output of generate() into the fields of each returned candidate."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from genfix.support.cache.keys import CACHE_KEYS

STEP_SCORES = ("list", "tensor", "chosen")
_SCORE_FIELDS = ("scores", "logits")
_STEP_FIELDS = ("attentions", "hidden_states", "decoder_attentions", "cross_attentions", "decoder_hidden_states")
_ENCODER_FIELDS = ("encoder_attentions", "encoder_hidden_states")
_NOT_FOR_RECORDS = ("sequences", "paths", "cache_params", *CACHE_KEYS)


@dataclass
class InputFields:
    """The fields of one input's candidates. It is no list or dict, because the pipeline would visit every number in
    one.
    """

    candidates: list[dict[str, Any]]
    as_lists: tuple[str, ...]
    # Copies of what `_forward` returned, to tell what a subclass has done to it since.
    sequences: Tensor | None = None
    passed_on: dict[str, Tensor] = field(default_factory=dict)

    def matched_to(self, sequences: Any, passed_on: Mapping[str, Any]) -> "InputFields":
        """Follows a subclass's edits: it applies a new order of the sequences, and leaves out a changed field."""
        candidates = self.candidates
        if (
            self.sequences is not None
            and isinstance(sequences, Tensor)
            and sequences.shape[-2:] == self.sequences.shape
        ):
            written, arrived = self.sequences.tolist(), sequences.flatten(end_dim=-2).tolist()
            if written != arrived and sorted(written) == sorted(arrived):
                candidates = [candidates[written.index(row)] for row in arrived]
        changed = {name for name, value in self.passed_on.items() if not _is_equal(value, passed_on.get(name))}
        kept = [{name: value for name, value in fields.items() if name not in changed} for fields in candidates]
        return InputFields(kept, self.as_lists)

    def for_records(self) -> Iterator[dict[str, Any]]:
        # Lists are ten times the size of tensors, so they are made for one input at a time.
        for fields in self.candidates:
            yield {name: _to_lists(value) if name in self.as_lists else value for name, value in fields.items()}


def split_by_input(fields: dict[str, Any], inputs: int, prompt_length: int, beams: int, form: str) -> list[InputFields]:
    sequences = fields["sequences"]
    count = len(sequences)
    beam_indices = fields.get("beam_indices", fields.get("paths"))

    def paths_over(steps: tuple[Any, ...]) -> Tensor:
        """For each candidate and new token, the row that it was taken from; -1 after the end."""
        if beam_indices is None:
            return torch.arange(count, device=sequences.device)[:, None].expand(-1, len(steps))
        width = sequences.shape[1] - prompt_length
        return torch.nn.functional.pad(beam_indices.long(), (0, width - beam_indices.shape[1]), value=-1)

    columns: dict[str, list[Any]] = {}
    as_lists = []
    for name, value in fields.items():
        if name in _NOT_FOR_RECORDS:
            continue
        if name == "beam_indices":
            columns[name] = torch.where(value < 0, -1, value % beams).tolist()
        elif name in _SCORE_FIELDS and value and all(step.dim() == 2 for step in value):
            if form == "chosen":
                columns[name] = _chosen_scores(value, paths_over(value), sequences).tolist()
            elif form == "tensor":
                columns[name] = [torch.stack(_rows_along(value, path)).cpu() for path in paths_over(value).tolist()]
            else:
                on_cpu = tuple(step.cpu() for step in value)
                columns[name] = [_rows_along(on_cpu, path) for path in paths_over(value).tolist()]
                as_lists.append(name)
        elif name in _STEP_FIELDS or name in _SCORE_FIELDS:  # Assisted `logits` before 4.46 are by block.
            columns[name] = [
                tuple(_row_of(step, row) for step, row in zip(value, path, strict=False) if row >= 0)
                for path in paths_over(value).tolist()
            ]
        elif name in _ENCODER_FIELDS:
            columns[name] = [tuple(_row_of(x, row * len(x) // count) for x in value) for row in range(count)]
        elif isinstance(value, Tensor) and value.shape[:1] == (count,):
            columns[name] = value.tolist()

    candidates = [{name: column[row] for name, column in columns.items()} for row in range(count)]
    each = count // inputs
    written = sequences.to("cpu", copy=True).split(each) if each > 1 else [None] * inputs
    return [InputFields(candidates[n * each : (n + 1) * each], tuple(as_lists), written[n]) for n in range(inputs)]


def _is_equal(recorded: Tensor, arrived: Any) -> bool:
    if not isinstance(arrived, Tensor) or arrived.numel() != recorded.numel():
        return False
    return torch.allclose(recorded, arrived.to(recorded).reshape(recorded.shape), 0, 0, equal_nan=True)


def _rows_along(steps: tuple[Tensor, ...], path: list[int]) -> list[Tensor]:
    """Views, not copies; and zeros after the end."""
    zeros = steps[0].new_zeros(steps[0].shape[1])
    return [steps[position][row] if row >= 0 and position < len(steps) else zeros for position, row in enumerate(path)]


def _chosen_scores(steps: tuple[Tensor, ...], paths: Tensor, sequences: Tensor) -> Tensor:
    """Picks on the model's device, so that whole rows are never copied."""
    device, vocabulary = steps[0].device, steps[0].shape[1]
    paths, tokens = paths.to(device), sequences[:, -paths.shape[1] :].to(device)
    was_taken = (paths >= 0) & (tokens >= 0) & (tokens < vocabulary)
    paths, tokens = paths * was_taken, tokens * was_taken
    chosen = steps[0].new_zeros(paths.shape)
    for position, step in enumerate(steps[: paths.shape[1]]):
        chosen[:, position] = step[paths[:, position], tokens[:, position]]
    return chosen.masked_fill(~was_taken, 0)


def _row_of(value: Any, row: int) -> Any:
    if isinstance(value, Tensor):
        return value[row].to("cpu", copy=True)  # A view would keep the whole batch alive.
    return None if value is None else tuple(_row_of(layer, row) for layer in value)


def _to_lists(rows: list[Tensor]) -> list[Any]:
    # NumPy builds lists faster than torch, but has no bf16.
    return [(row.float() if row.dtype == torch.bfloat16 else row).numpy().tolist() for row in rows]

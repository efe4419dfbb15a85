"""Where each input's prompt is padded, and the ids without that padding."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from genfix.support.padding import padding_first


class PromptPadding(NamedTuple):
    """The padding of each input's prompt. Its methods take ids with any number of rows for each input."""

    is_padding: Tensor  # Its shape is [input, 1, position], with all padding moved to the start.
    order: Tensor | None  # The `gather` indices that move it there, if the prompt has gaps.

    @classmethod
    def of(cls, attention_mask: Tensor) -> "PromptPadding":
        is_text = attention_mask != 0
        order = padding_first(is_text)
        is_padding = ~is_text.gather(1, order)
        return cls(is_padding[:, None], None if torch.equal(is_padding, ~is_text) else order[:, None])

    @property
    def width(self) -> int:
        return self.is_padding.shape[2]

    def by_input(self, rows: Tensor) -> Tensor:
        return torch.unflatten(rows, 0, (self.is_padding.shape[0], -1))

    def left_padded(self, input_ids: Tensor) -> Tensor:
        """The ids as [input, row, position], with any gap in the prompt moved to its start."""
        ids = self.by_input(input_ids)
        if self.order is None:
            return ids
        prompt = ids.gather(2, self.order.expand(-1, ids.shape[1], -1))
        return torch.cat([prompt, ids[..., self.width :]], dim=2)

    def overwritten(self, input_ids: Tensor, filler: int | None) -> Tensor:
        """The ids with `filler`, or else each row's last token, in place of padding."""
        ids = self.left_padded(input_ids)
        prompt = torch.where(self.is_padding, ids[..., -1:] if filler is None else filler, ids[..., : self.width])
        return torch.cat([prompt, ids[..., self.width :]], dim=2).flatten(0, 1)


def note_padding(processor: Any, padding: PromptPadding, token: int | None) -> None:
    """`token` is the id at each padded position, if that is known."""
    processor._prompt_padding = tuple(padding)  # A plain tuple unpickles without genfix.
    processor._padding_token = token


def padding_of(processor: Any, input_ids: Tensor) -> PromptPadding | None:
    """The noted padding, on the device of the ids, if those can be the rows that it was noted for."""
    noted = getattr(processor, "_prompt_padding", None)
    if noted is None or input_ids.dim() != 2:
        return None
    is_padding, order = noted
    # An assistant may have a tokenizer of its own, and a custom loop rows of its own.
    if input_ids.shape[1] < is_padding.shape[2] or input_ids.shape[0] % is_padding.shape[0]:
        return None
    padding = PromptPadding(is_padding.to(input_ids.device), None if order is None else order.to(input_ids.device))
    if (token := getattr(processor, "_padding_token", None)) is None:
        return padding
    # A custom loop may have as many rows as inputs, and fill them all from one input. Another token is no padding.
    has_the_token = padding.left_padded(input_ids)[..., : padding.width] == token
    return PromptPadding(padding.is_padding & has_the_token, padding.order)

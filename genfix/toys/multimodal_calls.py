"""Inputs and calls for the toys of `multimodal.py`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from genfix import toys
from genfix.support.cache.cache_state import cache_in
from genfix.toys.caches import cache_name, made_decisive, without_compilation
from genfix.toys.multimodal import Family
from genfix.toys.pipelines import require

Spelled = list[tuple[int, int | None]]


def spelled(family: Family, row: Sequence[int]) -> Spelled:
    """Each position's id, and the picture that begins there, if one does."""
    positions: Spelled = []
    for item in row:
        ids = family.tokens_of(item) if item < 0 else [item]
        positions += [(token, item if item < 0 and not place else None) for place, token in enumerate(ids)]
    return positions


def padded(rows: Sequence[Spelled], side: str) -> list[Spelled]:
    width = max(map(len, rows))
    places = [{"left": 0, "right": len(row), "gap": len(row) - 1}[side] for row in rows]
    return [[*row[:at], *[(0, None)] * (width - len(row)), *row[at:]] for row, at in zip(rows, places, strict=True)]


def encoded(family: Family, rows: Sequence[Spelled], start: int = 0, pictures_from: int = 0) -> dict[str, Tensor]:
    """The inputs for the positions from `start`, with the pictures that begin from `pictures_from`."""
    ids = torch.tensor([[token for token, _ in row] for row in rows])
    by_token = {"input_ids": ids, "attention_mask": (ids != 0).long(), **family.by_token(ids)}
    pictures = [[picture for _, picture in row[pictures_from:] if picture] for row in rows]
    return {
        **{name: value[:, start:] for name, value in by_token.items()},
        **(family.tensors_of(pictures) if any(pictures) else {}),
    }


class Viewer:
    """A toy that sees or hears, and answers in words. In a prompt, "@1" stands for picture or sound number 1."""

    def __init__(self, family: Family, since: str = "4.49") -> None:
        require(since)
        self._family = family
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.model = without_compilation(made_decisive(family.model()))
        head = self.model.get_output_embeddings().weight
        head[:5] = head[toys.WORD_COUNT :] = 0  # So it writes only words.
        self.model.generation_config.eos_token_id = toys.EOS

    def answer(self, prompt: str, *batch_mates: str, **options: Any) -> str:
        inputs = self._inputs(prompt, *batch_mates)
        output = self.model.generate(**inputs, max_new_tokens=5, **options)
        return toys.spell(output[0, inputs["input_ids"].shape[1] :][:5])

    def distance(self, prompt: str, **options: Any) -> float:
        """How far these options move the scores of the first two steps."""
        scored = {**self._inputs(prompt), "max_new_tokens": 5, "return_dict_in_generate": True, "output_scores": True}
        plain, other = (torch.stack(self.model.generate(**scored, **more).scores[:2]) for more in ({}, options))
        return float((plain - other).abs().max())

    def cache_of(self, prompt: str) -> dict[str, Any]:
        """A cache of this text, as an option of generate()."""
        output = self.model.generate(**self._inputs(prompt), max_new_tokens=1, return_dict_in_generate=True)
        return {cache_name(self.model): cache_in(output)}

    def _inputs(self, *prompts: str) -> dict[str, Tensor]:
        rows = ([-int(word[1:]) if word[0] == "@" else toys.token(word) for word in text.split()] for text in prompts)
        return encoded(self._family, padded([spelled(self._family, row) for row in rows], "left"))

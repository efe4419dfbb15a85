"""Turns a program's rows into what a tokenizer or a processor would give."""

import torch

from tools.search.models.media import FAMILIES, TextOnly


def family_of(program):
    return FAMILIES.get(program["model"], TextOnly())


def spelled(family, row):
    """Each position's id, and the picture that begins there, if one does."""
    positions = []
    for item in row:
        ids = family.tokens if item < 0 else [item]
        positions += [(token, item if item < 0 and not place else None) for place, token in enumerate(ids)]
    return positions


def padded(rows, side):
    width = max(map(len, rows))
    places = [{"left": 0, "right": len(row), "gap": len(row) - 1}[side] for row in rows]
    return [[*row[:at], *[(0, None)] * (width - len(row)), *row[at:]] for row, at in zip(rows, places, strict=True)]


def encoded(family, rows, start=0, pictures_from=0):
    """The inputs for the positions from `start`, with the pictures that begin from `pictures_from`."""
    ids = torch.tensor([[token for token, _ in row] for row in rows])
    by_token = {"input_ids": ids, "attention_mask": (ids != 0).long(), **family.by_token(ids)}
    pictures = [picture for row in rows for _, picture in row[pictures_from:] if picture]
    return {
        **{name: value[:, start:] for name, value in by_token.items()},
        **((pictures and family.tensors(pictures)) or {}),
    }


def as_text(tokens):
    return [(token, None) for token in tokens]

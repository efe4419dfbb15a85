"""A beam search in which few tokens are allowed, so that placeholder beams survive."""

from typing import Any

import torch

from genfix.toys.text import EOS, answers, scripted_model, tokens


def best_allowed_answer(**options: Any) -> str:
    """Of the three answers that are allowed, the longest is the likeliest."""
    allowed = [tokens(f"{text} </s>") for text in ("one", "one two", "one two three four five")]

    def continuations(_: int, sequence: torch.Tensor) -> list[int]:
        new = sequence[1:].tolist()
        return [answer[len(new)] for answer in allowed if answer[:-1][: len(new)] == new] or [EOS]

    choices = {"one": {"two": 3.0, "</s>": 0.0}, "two": {"three": 3.0, "</s>": 0.0}}
    model = scripted_model(": one", "three four five </s>", choices=choices)
    options = {"num_beams": 4, "early_stopping": True, "prefix_allowed_tokens_fn": continuations, **options}
    return answers(model, ":", max_new_tokens=7, **options)[0]

"""For a paged cache, `generate` hands its ids to `generate_batch`, which has no mask, and stacks the results on a new
axis.

The patch takes the padding out of the prompts, and puts it back into the results.
"""

from contextvars import ContextVar
from dataclasses import replace
from itertools import compress
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_pages_for_generate: ContextVar[bool] = ContextVar("genfix_paged", default=False)


def generate(stock: Stock, self: Any, /, *args: Any, **kwargs: Any) -> Any:
    if kwargs.get("cache_implementation") != "paged":
        return stock(self, *args, **kwargs)
    hit(__name__)
    token = _pages_for_generate.set(len(args) < 3 and not _has_ignored_arguments(kwargs))
    try:
        output = stock(self, *args, **kwargs)
    finally:
        _pages_for_generate.reset(token)
    return output[0] if isinstance(output, Tensor) and output.dim() == 3 and len(output) == 1 else output


def generate_batch(stock: Stock, self: Any, /, inputs: Any, **call: Any) -> Any:
    if not _pages_for_generate.get():
        return stock(self, inputs, **call)
    texts = _without_padding(inputs, call.get("attention_mask"))
    results = stock(self, texts, **call)
    if any(result.error or result.prompt_ids not in texts for result in results.values()):
        return results
    config = call.get("generation_config") or self.generation_config
    # Answers of different lengths raise on stock. That error stays where an option would be ignored in silence.
    has_ignored_options = config.min_new_tokens or {config.num_beams, config.repetition_penalty} - {None, 1}
    filler = [] if has_ignored_options else _filler(config)
    width = max((len(result.generated_tokens) for result in results.values()), default=0)
    return {
        name: replace(
            result,
            prompt_ids=inputs[texts.index(result.prompt_ids)],
            generated_tokens=result.generated_tokens + filler * (width - len(result.generated_tokens)),
        )
        for name, result in results.items()
    }


def _has_ignored_arguments(kwargs: dict[str, Any]) -> bool:
    tensors = {name for name, value in kwargs.items() if isinstance(value, Tensor)}
    return bool(kwargs.get("logits_processor") or tensors - {"inputs", "input_ids", "attention_mask"})


def _without_padding(rows: list[list[int]], mask: Any) -> list[list[int]]:
    if not isinstance(mask, Tensor) or mask.shape != (len(rows), len(rows[0])) or not mask.any(dim=1).all():
        return rows
    return [list(compress(row, is_text)) for row, is_text in zip(rows, mask.tolist(), strict=True)]


def _filler(config: Any) -> list[int]:
    """The pad token, or else the first EOS, as in generate(). Without either, no answer ends early."""
    ids = config.eos_token_id if config.pad_token_id is None else config.pad_token_id
    return [] if ids is None else list(torch.as_tensor(ids).flatten()[:1].tolist())

"""`PipelineIterator` keeps the state of one batch for later batches and later passes.

In `__next__`, a short batch lowers `loader_batch_size` for good, so later inputs get no result. `__iter__` starts with
what the last pass left. A batch of empty prompts also counts as one input.
"""

import sys
from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import Any

import torch
from torch.utils.data import DataLoader

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.options import generation_option
from genfix.support.targets import TEXT_PIPELINE


def start_pass(stock: Stock, self: Any) -> Any:
    if not _resumes(self.loader):
        index, size = self._loader_batch_index, self.loader_batch_size
        if index is not None and (index < size or size < vars(self).get("_full_batch_size", size)):
            hit(__name__)
        _forget_batch(self)
        return stock(self)
    # A generator resumes, so the chunks that were read from it and not yet returned must be kept.
    chunks = getattr(self, "subiterator", None)
    iterator = stock(self)
    if chunks is not None:
        hit(__name__)
        self.subiterator = chunks
    return iterator


def next_item(stock: Stock, self: Any) -> Any:
    if self.loader_batch_size is not None:
        index = self._loader_batch_index
        if index is None or index >= self.loader_batch_size:
            stocks_size = self._lowest_batch_size = min(
                self.loader_batch_size, vars(self).get("_lowest_batch_size", inf)
            )
            _forget_batch(self)
            item = stock(self)
            if stocks_size < self.loader_batch_size:
                hit(__name__)
            return item
    return stock(self)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    iterator = stock(self, **call)
    text_pipelines = sys.modules.get(TEXT_PIPELINE)
    loader = getattr(getattr(iterator, "loader", None), "loader", None)
    is_text = isinstance(self, getattr(text_pipelines, "TextGenerationPipeline", ()))
    if is_text and call["batch_size"] != 1 and isinstance(loader, DataLoader):
        start_token = generation_option(self, call["forward_params"], "bos_token_id")
        loader.collate_fn = partial(_collate, loader.collate_fn, start_token)
    return iterator


def _forget_batch(iterator: Any) -> None:
    iterator.loader_batch_size = iterator.__dict__.setdefault("_full_batch_size", iterator.loader_batch_size)
    iterator._loader_batch_index = iterator._loader_batch_data = None


def _resumes(source: Any) -> bool:
    """Whether a new pass over `source` continues the last one rather than starting again."""
    if isinstance(source, DataLoader):
        return source.num_workers == 0 and _resumes(source.dataset)  # A worker gets a fresh copy.
    if hasattr(source, "loader_batch_item"):
        return _resumes(source.loader)
    return isinstance(source, Iterator)


def _collate(collate: Stock, start_token: int | None, items: list[Any]) -> Any:
    """Gives an empty prompt the start token, as generate() does when it has that prompt alone."""
    if len(items) == 1:
        return collate(items)
    filled = []
    for position, item in enumerate(items):
        ids = item.get("input_ids") if isinstance(item, Mapping) and "prompt_text" in item else None
        if isinstance(ids, torch.Tensor) and ids.shape[-1] == 0:
            hit(__name__)
            if start_token is None:
                raise ValueError(
                    f"prompt {item.get('prompt_text')!r}, number {position + 1} in its batch, is empty, "
                    "and the model has no bos_token_id to start from"
                )
            first = {"input_ids": start_token, "attention_mask": 1}
            item = {
                name: torch.tensor([[first.get(name, 0)]]) if getattr(value, "shape", None) == (1, 0) else value
                for name, value in item.items()
            }
        filled.append(item)
    return collate(filled)

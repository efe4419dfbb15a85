"""Runs continuous batching on a toy, on the CPU, in the same way on every release."""

import dataclasses
import importlib
import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
import transformers

from genfix.support.targets import BATCHING
from genfix.support.versions import is_before
from genfix.toys.caches import seeded
from genfix.toys.demonstration import NotInThisRelease
from genfix.toys.pipelines import require

PROMPTS = [[5, 6, 7], [20, 7, 11, 3, 14, 9, 5, 8, 13, 6, 17], [12]]
SYSTEM_PROMPT = [5, 12, 19, 8, 15, 22, 11, 18, 7, 14, 21, 10, 17, 6, 13, 20]
_ROOM = {"num_blocks": 64, "max_batch_tokens": 64, "block_size": 8}


def batching_module(name: str) -> Any:
    require("4.57")
    return importlib.import_module(f"{BATCHING}.{name}")


def model_with(window: int | None = None) -> Any:
    sizes = {"vocab_size": 24, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
    model = seeded(
        transformers.MistralConfig(**sizes, num_attention_heads=2, num_key_value_heads=2, sliding_window=window)
    )
    model.generation_config = transformers.GenerationConfig(pad_token_id=0)
    model.config._attn_implementation = "sdpa"
    return model


def alone(model: Any, prompts: list[list[int]], **options: Any) -> list[list[int]]:
    """The oracle."""
    return [model.generate(torch.tensor([ids]), **options)[0, len(ids) :].tolist() for ids in prompts]


def settings(room: Any = (), **options: Any) -> dict[str, Any]:
    """The arguments for a cache of this size and these options of generation."""
    room, options = {**_ROOM, "use_cuda_graph": False, **dict(room)}, {"do_sample": False, "pad_token_id": 0, **options}
    if (kind := getattr(transformers, "ContinuousBatchingConfig", None)) is None:
        room["scheduler"] = room.pop("scheduler_type", "fifo")
        return {"generation_config": transformers.GenerationConfig(**options, **room)}
    if "page_size" in {field.name for field in dataclasses.fields(kind)}:
        room["page_size"] = room.pop("block_size")
    return {"generation_config": transformers.GenerationConfig(**options), "continuous_batching_config": kind(**room)}


def runs_on_the_cpu() -> bool:
    return not is_before("4.57") and (is_before("5.3") or not is_before("5.4"))


@contextmanager
def ready_for_batching(model: Any) -> Iterator[Any]:
    """4.57 needs its own kind of attention. Up to 5.0, the cache is sized by a figure that only a GPU reports."""
    if not runs_on_the_cpu():
        raise NotInThisRelease("this release has no continuous batching on the CPU")
    with ExitStack() as stack:
        for name in ("ContinuousBatchingLogger", batching_module("continuous_api").logger.name):
            stack.enter_context(mock.patch.object(logging.getLogger(name), "disabled", True))  # It warns at each call.
        if is_before("5.1"):
            memory = (torch.device("cpu"), 2**28, 0, 0)
            stack.enter_context(
                mock.patch.object(batching_module("cache"), "get_device_and_memory_breakdown", return_value=memory)
            )
        if is_before("5.0"):
            stack.enter_context(mock.patch.object(model.config, "_attn_implementation_internal", "sdpa_paged"))
        yield model


def in_one_batch(model: Any, prompts: list[list[int]], room: Any = (), **options: Any) -> dict[str, Any]:
    with ready_for_batching(model):
        return dict(model.generate_batch(prompts, progress_bar=False, **settings(room, **options)))


def tokens_by_request(results: dict[str, Any]) -> list[list[int]]:
    return [list(results[f"req_{number}"].generated_tokens) for number in range(len(results))]

"""The pipeline pads features along their bands, and not along time (upstream reports 33404 and 33415).

The trigger is a batch of Whisper's features of different lengths. Upstream has no fix.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader

from genfix.faults.hits import hit
from genfix.faults.installed import is_before
from genfix.faults.ownership import Stock
from genfix.faults.pipeline.groups import by_groups, padded_to_one_width
from genfix.faults.pipeline.options import truthy_option
from genfix.faults.speech.overhearing import is_whisper

_OWN = "genfix_unpadded"
_BY_FRAME = ("input_features", "attention_mask", "num_frames", "segment_size")


@dataclass
class _Unpadded:
    """What one file has that cannot be stacked with its batch-mates'. `forward` moves the rest to the device."""

    inputs: dict[str, Any]


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    iterator = stock(self, **call)
    loader = getattr(getattr(iterator, "loader", None), "loader", None)
    if is_whisper(self) and call["batch_size"] != 1 and isinstance(loader, DataLoader):
        loader.collate_fn = partial(_collate, loader.collate_fn, self.feature_extractor.nb_max_frames)
    return iterator


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if _OWN not in model_inputs:
        return stock(self, model_inputs, **params)
    hit(__name__)
    window, is_each_alone = (
        self.feature_extractor.nb_max_frames,
        truthy_option(self, params, "condition_on_prev_tokens"),
    )
    are_long = [file.inputs["input_features"].shape[-1] > window for file in model_inputs[_OWN]]

    def run(inputs: dict[str, Any], _: Any) -> Any:
        stacked = _stacked([file.inputs for file in inputs.pop(_OWN)], window)
        return stock(self, {**inputs, **self._ensure_tensor_on_device(stacked, self.device)}, **params)

    labels = [
        row * bool(is_each_alone) if is_long else _form(file.inputs)
        for row, (file, is_long) in enumerate(zip(model_inputs[_OWN], are_long, strict=True))
    ]
    return by_groups(run, model_inputs, labels, self.tokenizer.pad_token_id)


def _collate(collate: Stock, window: int, items: list[Any]) -> Any:
    is_long = getattr(items[0].get("input_features"), "shape", (0,))[-1] > window
    lacks_a_mask = len(items) > 1 and is_long and "attention_mask" not in items[0]  # before 4.45
    if len(set(map(_form, items))) == 1 and not lacks_a_mask and not ("num_frames" in items[0] and is_before("4.44")):
        return collate(items)
    own = [_Unpadded({name: item[name] for name in _BY_FRAME if name in item}) for item in items]
    return {**collate([{name: item[name] for name in item.keys() - _BY_FRAME} for item in items]), _OWN: own}


def _form(item: Any) -> tuple[Any, ...]:
    """A file that is a few samples over 30 s has a short one's features, but not its other inputs."""
    return tuple((name, getattr(item[name], "shape", None)) for name in _BY_FRAME if name in item)


def _stacked(files: list[dict[str, Any]], window: int) -> dict[str, Any]:
    features = [file["input_features"] for file in files]
    if features[0].shape[-1] <= window:
        return {name: _joined([file[name] for file in files]) for name in files[0]}
    masks = [torch.ones(1, frames.shape[-1], dtype=torch.int32) for frames in features]
    return {
        "input_features": torch.cat(padded_to_one_width(features, 0)),
        "attention_mask": torch.cat(padded_to_one_width(masks, 0)),
    }


def _joined(values: list[Any]) -> Any:
    return torch.cat(values) if isinstance(values[0], torch.Tensor) else values[0] and values

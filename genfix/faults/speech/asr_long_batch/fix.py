"""The pipeline's `collate_fn` pads `input_features` along the mel bands, and not along time.

So Whisper's features of different lengths cannot be batched. The patch keeps them unpadded until `_forward`. There it
runs the files over 30 s together, with an attention mask, and the shorter ones together.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.utils.data import DataLoader

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.capture import is_whisper
from genfix.support.pipelines.groups import by_groups, padded_to_one_width
from genfix.support.pipelines.options import truthy_option
from genfix.support.versions import is_before

_UNPADDED_KEY = "genfix_unpadded"
_FRAME_INPUTS = ("input_features", "attention_mask", "num_frames", "segment_size")


@dataclass
class _Unpadded:
    """One file's inputs that cannot be stacked with the others'. Stock passes an unknown class through unchanged."""

    inputs: dict[str, Any]


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    iterator = stock(self, **call)
    loader = getattr(getattr(iterator, "loader", None), "loader", None)
    if is_whisper(self) and call["batch_size"] != 1 and isinstance(loader, DataLoader):
        loader.collate_fn = partial(_collate, loader.collate_fn, self.feature_extractor.nb_max_frames)
    return iterator


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if _UNPADDED_KEY not in model_inputs:
        return stock(self, model_inputs, **params)
    hit(__name__)
    window = self.feature_extractor.nb_max_frames
    is_each_alone = truthy_option(self, params, "condition_on_prev_tokens")
    are_long = [file.inputs["input_features"].shape[-1] > window for file in model_inputs[_UNPADDED_KEY]]

    def run(inputs: dict[str, Any], _: Any) -> Any:
        stacked = _stacked([file.inputs for file in inputs.pop(_UNPADDED_KEY)], window)
        return stock(self, {**inputs, **self._ensure_tensor_on_device(stacked, self.device)}, **params)

    # Files with one label run together. Long files share the label 0, unless each must run alone.
    labels = [
        row * bool(is_each_alone) if is_long else _input_shapes(file.inputs)
        for row, (file, is_long) in enumerate(zip(model_inputs[_UNPADDED_KEY], are_long, strict=True))
    ]
    return by_groups(run, model_inputs, labels, self.tokenizer.pad_token_id)


def _collate(collate: Stock, window: int, items: list[Any]) -> Any:
    is_long = getattr(items[0].get("input_features"), "shape", (0,))[-1] > window
    lacks_a_mask = len(items) > 1 and is_long and "attention_mask" not in items[0]  # Stock gives none before 4.45.
    if (
        len(set(map(_input_shapes, items))) == 1
        and not lacks_a_mask
        and not ("num_frames" in items[0] and is_before("4.44"))
    ):
        return collate(items)
    own = [_Unpadded({name: item[name] for name in _FRAME_INPUTS if name in item}) for item in items]
    return {
        **collate([{name: item[name] for name in item.keys() - _FRAME_INPUTS} for item in items]),
        _UNPADDED_KEY: own,
    }


def _input_shapes(item: Any) -> tuple[Any, ...]:
    """Files with equal shapes can be stacked. One just over 30 s has a short file's features, but other inputs too."""
    return tuple((name, getattr(item[name], "shape", None)) for name in _FRAME_INPUTS if name in item)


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

"""Toys that see or hear, with their inputs as each family's processor lays them out.

In a row of tokens, a negative number stands for a picture or a sound.
"""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from genfix.support.versions import is_before, is_within
from genfix.toys.demonstration import NotInThisRelease

PLACEHOLDER, VIDEO, OPENING, CLOSING = 60, 61, 62, 63
_TOWER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
_SQUARE = {**_TOWER, "image_size": 4, "patch_size": 2}
_TEXT = {**_TOWER, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
_TEXT |= {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def _noise(pictures: Sequence[int], *shape: int) -> Tensor:
    return torch.stack([torch.randn(shape, generator=torch.Generator().manual_seed(-seed)) for seed in pictures])


class Family:
    """By itself, it stands for a text model."""

    tokens: tuple[int, ...] = ()

    @property
    def has_media(self) -> bool:
        return bool(self.tokens)

    def tokens_of(self, picture: int) -> Sequence[int]:
        return self.tokens

    def for_the_oracle(self, inputs: dict[str, Tensor], written: int) -> dict[str, Tensor]:
        """The inputs of one pass over a prompt and the `written` tokens after it."""
        return inputs

    def tensors_of(self, rows: Sequence[Sequence[int]]) -> dict[str, Tensor]:
        return self.tensors([picture for row in rows for picture in row])

    def by_token(self, ids: Tensor) -> dict[str, Tensor]:
        return {}

    def model(self) -> Any:
        raise NotImplementedError

    def tensors(self, pictures: Sequence[int]) -> dict[str, Tensor]:
        raise NotImplementedError


class Llava(Family):
    tokens: tuple[int, ...] = (PLACEHOLDER,) * 4

    def __init__(self, text_config: Any = None) -> None:
        self._text_config = text_config

    def model(self) -> Any:
        text = copy.deepcopy(self._text_config) or transformers.LlamaConfig(**_TEXT)
        parts = {"vision_config": transformers.CLIPVisionConfig(**_SQUARE), "text_config": text}
        config = transformers.LlavaConfig(
            **parts, image_token_index=PLACEHOLDER, image_seq_length=4, vision_feature_layer=-1
        )
        return transformers.LlavaForConditionalGeneration(config)

    def tensors(self, pictures: Sequence[int]) -> dict[str, Tensor]:
        return {"pixel_values": _noise(pictures, 3, 4, 4)}


class Gemma3(Llava):
    tokens = (OPENING, *Llava.tokens, CLOSING)

    def model(self) -> Any:
        kinds = ["sliding_attention", "full_attention"]
        mix = {"layer_types": kinds} if not is_before("4.53") else {"sliding_window_pattern": 2}
        config = transformers.Gemma3Config(
            text_config=transformers.Gemma3TextConfig(**_TEXT, **mix, head_dim=8, sliding_window=14),
            vision_config=dict(_SQUARE),
            mm_tokens_per_image=4,
            image_token_index=PLACEHOLDER,
            boi_token_index=OPENING,
            eoi_token_index=CLOSING,
        )
        return transformers.Gemma3ForConditionalGeneration(config)

    def by_token(self, ids: Tensor) -> dict[str, Tensor]:
        return {"token_type_ids": (ids == PLACEHOLDER).long()}


class PaliGemma(Llava):
    """Its whole prompt attends both ways."""

    def model(self) -> Any:
        config = transformers.PaliGemmaConfig(
            text_config=transformers.GemmaConfig(**_TEXT, head_dim=8),
            vision_config=transformers.SiglipVisionConfig(**_SQUARE),
            image_token_index=PLACEHOLDER,
            **dict.fromkeys(("projection_dim", "hidden_size"), 32),
            vocab_size=64,
        )
        return transformers.PaliGemmaForConditionalGeneration(config)

    def by_token(self, ids: Tensor) -> dict[str, Tensor]:
        return {} if is_before("5.0") else {"token_type_ids": torch.zeros_like(ids)}

    def for_the_oracle(self, inputs: dict[str, Tensor], written: int) -> dict[str, Tensor]:
        types = torch.ones_like(inputs["input_ids"])
        types[:, : types.shape[1] - written] = 0
        return {**inputs, "token_type_ids": types, "labels": inputs["input_ids"]}


class QwenVL(Family):
    """It keeps the offset of its positions on the model."""

    tokens = Gemma3.tokens

    def __init__(self, family: str) -> None:
        self._family = family

    def model(self) -> Any:
        rope = {"rope_type": "default", "mrope_section": [2, 3, 3]}
        tower = {"depth": 1, "num_heads": 1, "patch_size": 1, "temporal_patch_size": 1, "intermediate_size": 8}
        tower |= {"embed_dim": 8, "hidden_size": 32, "out_hidden_size": 32, "window_size": 4}
        text = {**_TEXT, "rope_scaling": {**rope, "type": "default"}, "rope_theta": 50.0}
        if self._family == "Qwen3_5":
            text = {
                **_TEXT,
                "head_dim": 16,
                "partial_rotary_factor": 1.0,
                "layer_types": ["linear_attention", "full_attention"],
            }
            text |= {f"linear_{kind}_head_dim": 8 for kind in ("key", "value")}
            text |= {f"linear_num_{kind}_heads": 2 for kind in ("key", "value")}
            text["rope_parameters"] = {**rope, "rope_theta": 50.0, "partial_rotary_factor": 1.0}
            tower["num_position_embeddings"] = 4
        marks = {"image_token_id": PLACEHOLDER, "video_token_id": VIDEO, "vision_start_token_id": OPENING}
        text = {"text_config": text} if not is_before("4.57") else text
        config = getattr(transformers, f"{self._family}Config")(vision_config=tower, **text, **marks)
        return self._class(config)

    @property
    def _class(self) -> Any:
        return getattr(transformers, f"{self._family}ForConditionalGeneration")

    def by_token(self, ids: Tensor) -> dict[str, Tensor]:
        is_typed = "mm_token_type_ids" in inspect.signature(self._class.forward).parameters
        return {"mm_token_type_ids": (ids == PLACEHOLDER).long()} if is_typed else {}

    def tensors(self, pictures: Sequence[int]) -> dict[str, Tensor]:
        grids = torch.tensor([[1, 4, 4]] * len(pictures))
        return {"pixel_values": _noise(pictures, 16, 3).flatten(0, 1), "image_grid_thw": grids}


class Mllama(Family):
    """It holds the picture in its cross-attention layers. Each row opens with its one picture."""

    tokens = (PLACEHOLDER,)

    def model(self) -> Any:
        tower = {**_SQUARE, "attention_heads": 1, "num_global_layers": 1, "intermediate_layers_indices": [0]}
        del tower["num_attention_heads"]
        tower |= {"max_num_tiles": 1, "supported_aspect_ratios": [[1, 1]], "vision_output_dim": 16}
        text = {**_TEXT, "num_hidden_layers": 3, "cross_attention_layers": [1]}
        text["rope_scaling"] = {"rope_type": "default"}
        config = transformers.MllamaConfig(vision_config=tower, text_config=text, image_token_index=PLACEHOLDER)
        return transformers.MllamaForConditionalGeneration(config)

    def by_token(self, ids: Tensor) -> dict[str, Tensor]:
        has_seen = (ids == PLACEHOLDER).cumsum(1)
        return {"cross_attention_mask": has_seen[..., None, None]} if has_seen.any() else {}

    def tensors(self, pictures: Sequence[int]) -> dict[str, Tensor]:
        ones = torch.ones(len(pictures), 1, dtype=torch.long)
        pixels = _noise(pictures, 1, 1, 3, 4, 4)
        return {"pixel_values": pixels, "aspect_ratio_ids": ones, "aspect_ratio_mask": ones[..., None]}


class Qwen2Audio(Family):
    tokens = (PLACEHOLDER,) * 2

    def model(self) -> Any:
        if is_within("4.54", "4.55"):
            raise NotInThisRelease("Qwen2-Audio cannot generate on this release")
        tower = {"num_mel_bins": 4, "d_model": 8, "max_source_positions": 4, "model_type": "qwen2_audio_encoder"}
        tower |= {f"encoder_{size}": 1 for size in ("layers", "attention_heads", "ffn_dim")}
        text = {**_TEXT, "model_type": "qwen2"}
        config = transformers.Qwen2AudioConfig(audio_config=tower, text_config=text, audio_token_index=PLACEHOLDER)
        return transformers.Qwen2AudioForConditionalGeneration(config)

    def tensors(self, pictures: Sequence[int]) -> dict[str, Tensor]:
        return {"input_features": _noise(pictures, 4, 8), "feature_attention_mask": torch.ones(len(pictures), 8).long()}

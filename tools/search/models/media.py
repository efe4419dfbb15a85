"""Toys that see or hear, with their inputs as each family's processor lays them out.

In a row of tokens, a negative number stands for a picture or a sound.
"""

import inspect

import torch
import transformers

from tests.support import within
from tools.search.models.layouts import TEXT, text_config

PLACEHOLDER, VIDEO, OPENING, CLOSING = 60, 61, 62, 63
_TOWER = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
_SQUARE = {**_TOWER, "image_size": 4, "patch_size": 2}
_TEXT = {**_TOWER, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 2}
_TEXT |= {"vocab_size": 64, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}


def _noise(pictures, *shape):
    return torch.stack([torch.randn(shape, generator=torch.Generator().manual_seed(-seed)) for seed in pictures])


class TextOnly:
    tokens = ()

    def by_token(self, ids):
        return {}


class Llava(TextOnly):
    tokens = (PLACEHOLDER,) * 4

    def __init__(self, language="llama"):
        self._language = language

    def model(self):
        parts = {"vision_config": transformers.CLIPVisionConfig(**_SQUARE), "text_config": text_config(self._language)}
        config = transformers.LlavaConfig(
            **parts, image_token_index=PLACEHOLDER, image_seq_length=4, vision_feature_layer=-1
        )
        return transformers.LlavaForConditionalGeneration(config)

    def tensors(self, pictures):
        return {"pixel_values": _noise(pictures, 3, 4, 4)}


class Gemma3(Llava):
    tokens = (OPENING, *Llava.tokens, CLOSING)

    def model(self):
        kinds = ["sliding_attention", "full_attention"]
        mix = {"layer_types": kinds} if within("4.53.0") else {"sliding_window_pattern": 2}
        config = transformers.Gemma3Config(
            text_config=transformers.Gemma3TextConfig(**_TEXT, **mix, head_dim=8, sliding_window=14),
            vision_config=transformers.SiglipVisionConfig(**_SQUARE),
            mm_tokens_per_image=4,
            image_token_index=PLACEHOLDER,
            boi_token_index=OPENING,
            eoi_token_index=CLOSING,
        )
        return transformers.Gemma3ForConditionalGeneration(config)

    def by_token(self, ids):
        return {"token_type_ids": (ids == PLACEHOLDER).long()}


class QwenVL(TextOnly):
    """It keeps the offset of its positions on the model."""

    tokens = Gemma3.tokens

    def __init__(self, family):
        self._family = family

    def model(self):
        rope = {"rope_type": "default", "mrope_section": [2, 3, 3]}
        tower = {"depth": 1, "num_heads": 1, "patch_size": 1, "temporal_patch_size": 1, "intermediate_size": 8}
        tower |= {"embed_dim": 8, "hidden_size": 32, "out_hidden_size": 32, "window_size": 4}
        text = {**_TEXT, "rope_scaling": {**rope, "type": "default"}, "rope_theta": 50.0}
        if self._family == "Qwen3_5":
            text = {**text_config("qwen3_5_text").to_dict(), **_TEXT, "head_dim": 16, "partial_rotary_factor": 1.0}
            text["rope_parameters"] = {**rope, "rope_theta": 50.0, "partial_rotary_factor": 1.0}
            tower["num_position_embeddings"] = 4
        marks = {"image_token_id": PLACEHOLDER, "video_token_id": VIDEO, "vision_start_token_id": OPENING}
        text = {"text_config": text} if within("4.57.0") else text
        config = getattr(transformers, f"{self._family}Config")(vision_config=tower, **text, **marks)
        return self._class(config)

    @property
    def _class(self):
        return getattr(transformers, f"{self._family}ForConditionalGeneration")

    def by_token(self, ids):
        is_typed = "mm_token_type_ids" in inspect.signature(self._class.forward).parameters
        return {"mm_token_type_ids": (ids == PLACEHOLDER).long()} if is_typed else {}

    def tensors(self, pictures):
        grids = torch.tensor([[1, 4, 4]] * len(pictures))
        return {"pixel_values": _noise(pictures, 16, 3).flatten(0, 1), "image_grid_thw": grids}


class Mllama(TextOnly):
    """It holds the picture in its cross-attention layers. Each row opens with its one picture."""

    tokens = (PLACEHOLDER,)

    def model(self):
        tower = {**_SQUARE, "attention_heads": 1, "num_global_layers": 1, "intermediate_layers_indices": [0]}
        del tower["num_attention_heads"]
        tower |= {"max_num_tiles": 1, "supported_aspect_ratios": [[1, 1]], "vision_output_dim": 16}
        text = {**_TEXT, "num_hidden_layers": 3, "cross_attention_layers": [1]}
        text["rope_scaling"] = {"rope_type": "default"}
        config = transformers.MllamaConfig(vision_config=tower, text_config=text, image_token_index=PLACEHOLDER)
        return transformers.MllamaForConditionalGeneration(config)

    def by_token(self, ids):
        has_seen = (ids == PLACEHOLDER).cumsum(1)
        return {"cross_attention_mask": has_seen[..., None, None]} if has_seen.any() else {}

    def tensors(self, pictures):
        ones = torch.ones(len(pictures), 1, dtype=torch.long)
        pixels = _noise(pictures, 1, 1, 3, 4, 4)
        return {"pixel_values": pixels, "aspect_ratio_ids": ones, "aspect_ratio_mask": ones[..., None]}


class Qwen2Audio(TextOnly):
    tokens = (PLACEHOLDER,) * 2

    def model(self):
        tower = {"num_mel_bins": 4, "d_model": 8, "max_source_positions": 4, "model_type": "qwen2_audio_encoder"}
        tower |= {f"encoder_{size}": 1 for size in ("layers", "attention_heads", "ffn_dim")}
        text = {**_TEXT, "model_type": "qwen2"}
        config = transformers.Qwen2AudioConfig(audio_config=tower, text_config=text, audio_token_index=PLACEHOLDER)
        return transformers.Qwen2AudioForConditionalGeneration(config)

    def tensors(self, sounds):
        return {"input_features": _noise(sounds, 4, 8), "feature_attention_mask": torch.ones(len(sounds), 8).long()}


_SINCE = {
    "llava": ("4.47.0", Llava()),
    "qwen2-vl": ("4.49.0", QwenVL("Qwen2VL")),
    "qwen2.5-vl": ("4.49.0", QwenVL("Qwen2_5_VL")),
    "qwen3.5": ("5.2.0", QwenVL("Qwen3_5")),
    "gemma3": ("4.50.0", Gemma3()),
    "mllama": ("4.47.0", Mllama()),
    "qwen2-audio": ("4.49.0", Qwen2Audio()),
    **({"llava on lfm2": ("5.5.0", Llava("lfm2"))} if "lfm2" in TEXT else {}),
}
FAMILIES = {name: family for name, (first, family) in _SINCE.items() if within(first)}

"""Shrinks the release's vision-language and audio-language architectures to toys, and finds the inputs that they take.

No architecture is named here. Each layout of `media_layouts` is tried, and the model says how many placeholders it
wants. A picture's seed decides its form: -3 is a larger one, and -4 a video where the model takes one.
"""

import contextlib
import inspect
import itertools
import re
from functools import cache, cached_property

import torch
import transformers
from transformers.models.auto import modeling_auto

from genfix.toys.multimodal import Family, PaliGemma
from tests.support import within
from tools.search.models import media_layouts
from tools.search.models.architectures import shrink, within_budget
from tools.search.outcomes import NotRunnable

IMAGE, VIDEO, OPENING, CLOSING, AUDIO, _VIDEO_OPENING, _VIDEO_CLOSING = 60, 61, 62, 63, 59, 58, 57
_LARGE, _MOVING = -3, -4
_MOST_PLACEHOLDERS, _MOST_PARAMETERS = 40, 10_000_000
_MAPPINGS = (
    "IMAGE_TEXT_TO_TEXT",
    "MULTIMODAL_LM",
    "VISION_2_SEQ",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "TEXT_TO_WAVEFORM",
)
_CLASSES = {
    model_type: name
    for mapping in _MAPPINGS
    for model_type, name in getattr(modeling_auto, f"MODEL_FOR_{mapping}_MAPPING_NAMES", {}).items()
    if mapping in _MAPPINGS[:3] or re.search("audio|voxtral|granite_speech|asr|omni", model_type)
}
_MARKS = {
    IMAGE: "image_token_id image_token_index",
    VIDEO: "video_token_id video_token_index",
    AUDIO: "audio_token_id audio_token_index",
    OPENING: "vision_start_token_id image_start_token_id boi_token_id boi_token_index",
    CLOSING: "vision_end_token_id image_end_token_id eoi_token_id eoi_token_index",
    _VIDEO_OPENING: "video_start_token_id",
    _VIDEO_CLOSING: "video_end_token_id",
}
_SIZES = {name: token for token, names in _MARKS.items() for name in names.split()} | {
    **dict.fromkeys(("image_size", "num_mel_bins", "max_source_positions"), 8),
    **dict.fromkeys(("patch_size", "mm_tokens_per_image", "num_query_tokens", "resampler_n_latents"), 4),
    **dict.fromkeys(("out_hidden_size", "projection_dim", "projector_hidden_size", "encoder_hidden_size"), 32),
    **dict.fromkeys(("alignment_intermediate_size", "projector_input_dim", "projector_output_dim"), 32),
    **dict.fromkeys(("vision_output_dim", "text_hidden_size", "output_dim", "hidden_dim", "mlp_dim"), 32),
    **dict.fromkeys(("linear_num_key_heads", "linear_num_value_heads", "resampler_n_heads"), 2),
    **dict.fromkeys(("linear_key_head_dim", "linear_value_head_dim"), 8),
    **dict.fromkeys(("num_position_embeddings", "num_patches", "window_size", "sliding_window"), 16),
    "vision_feature_layer": -1,
    "resampler_depth": 1,
    "scale_factor": 1,
    "pooling_kernel_size": 2,
    "input_dim": 8,
    "position_embedding_size": 8,
    "downsample_rate": 8,
    "seconds_per_chunk": 1,
    "audio_start_token_id": _VIDEO_OPENING,
    "audio_end_token_id": _VIDEO_CLOSING,
}
_LISTS = {
    "image_grid_pinpoints": [[8, 16], [16, 8], [16, 16]],
    "deepstack_visual_indexes": [0],
    "fullatt_block_indexes": [1],
    "vision_feature_layers": [-1],
    "image_size": [8, 8],
    "patch_size": [4, 4],
}


def _config(model_type):
    config = transformers.AutoConfig.for_model(model_type)
    config = getattr(config, "thinker_config", config)  # Of Qwen-Omni, only the part that writes text.
    if getattr(config, "vision_config", ()) is None and "vision_config" in config.sub_configs:
        config.vision_config = config.sub_configs["vision_config"]()
    if hasattr(config, "audio_start_token_id"):  # Qwen-Omni has this one only from a checkpoint.
        config.vision_start_token_id = OPENING
    shrink(config, _SIZES, _LISTS)
    text = config.get_text_config()
    text.pad_token_id = 0
    if "rope_deltas" in inspect.getsource(inspect.getmodule(getattr(transformers, _CLASSES[model_type]))):
        name = "rope_parameters" if hasattr(text, "rope_parameters") else "rope_scaling"
        rope = {"rope_type": "default", "type": "default", **(getattr(text, name, None) or {})}
        share = rope.get("partial_rotary_factor") or getattr(text, "partial_rotary_factor", None) or 1
        rope["mrope_section"] = {1: [4, 2, 2], 0.5: [2, 1, 1]}.get(share, [1, 1, 0])
        setattr(text, name, rope)
    if hasattr(config, "audio_config") and "voxtral" in model_type:  # Its projector joins frames up to this width.
        config.audio_config.intermediate_size = 64
    if getattr(getattr(config, "vision_config", None), "model_type", "") == "pixtral":  # That is its largest size.
        config.vision_config.image_size = 16
    if hasattr(config, "projector_patch_to_query_dict"):  # Aria.
        config.projector_patch_to_query_dict, config.max_value_projector_patch_to_query_dict = {4: 2}, 2
    if hasattr(getattr(config, "vision_config", None), "pixel_shuffle_ratio"):  # Llama 4 joins four patches.
        config.vision_config.intermediate_size = 128
    return config


class Shrunk(Family):
    has_media = True

    def __init__(self, model_type):
        self.model_type = model_type

    def model(self):
        config = _config(self.model_type)
        name = _CLASSES[self.model_type] if config.model_type == self.model_type else type(config).__name__
        kind = getattr(transformers, name.replace("Config", "ForConditionalGeneration"))
        if config.is_encoder_decoder:
            raise NotRunnable("its pictures go to an encoder")
        return within_budget(kind._from_config, config, _MOST_PARAMETERS)

    def tokens_of(self, picture):
        layout, count = self._forms[self._form_of(picture)]
        return layout.tokens(self._model.config, count)

    def by_token(self, ids):
        is_media = (ids == IMAGE).long() + 2 * (ids == VIDEO) + 3 * (ids == AUDIO)
        if self._attends_both_ways:
            return PaliGemma().by_token(ids)
        if "mm_token_type_ids" in self._parameters:
            return {"mm_token_type_ids": is_media}
        return {"token_type_ids": is_media} if "token_type_ids" in self._parameters else {}

    def for_the_oracle(self, inputs, written):
        return PaliGemma().for_the_oracle(inputs, written) if self._attends_both_ways else inputs

    @property
    def _attends_both_ways(self):
        return "token_type_ids" in self._parameters and not hasattr(self._model.config, "boi_token_index")

    def tensors_of(self, rows):
        found = {}
        for layout in dict.fromkeys(layout for layout, _ in self._forms.values()):
            own = [[(p, self._form_of(p) == "large") for p in row if self._layout_of(p) is layout] for row in rows]
            found |= layout.tensors(self._model.config, own) if any(own) else {}
        return found

    def _layout_of(self, picture):
        return self._forms[self._form_of(picture)][0]

    def _form_of(self, picture):
        form = {_LARGE: "large", _MOVING: "video"}.get(picture)
        return form if form in self._forms else "plain"

    @cached_property
    def _model(self):
        try:
            with torch.random.fork_rng(devices=[]):
                return self.model().float().eval()
        except Exception as error:
            raise NotRunnable(f"{self.model_type}: {error!r}") from error

    @cached_property
    def _parameters(self):
        return inspect.signature(self._model.forward).parameters

    @cached_property
    def _forms(self):
        """For each form that the model takes, its layout and its number of placeholders."""
        forms, errors = {}, []
        for layout in media_layouts.LAYOUTS:
            form = "video" if layout.modality == "video" else "plain"
            if form not in forms and set(layout.names) <= self._parameters.keys():
                try:
                    forms[form] = layout, self._count(layout, is_large=False)
                    with contextlib.suppress(Exception):
                        if form == "plain":
                            forms["large"] = layout, self._count(layout, is_large=True)
                except Exception as error:
                    errors.append(error)
        if "plain" not in forms:
            raise NotRunnable(f"{self.model_type} takes none of the layouts: {errors!r}")
        return forms

    def _count(self, layout, is_large):
        """The most placeholders that the model fills from one picture."""
        config = self._model.config
        tensors = layout.tensors(config, [[(-1, is_large)]])

        def error_of(count):
            ids = torch.tensor([[5, *layout.tokens(config, count), 6]])
            try:
                with torch.no_grad():
                    self._model(input_ids=ids, attention_mask=torch.ones_like(ids), **self.by_token(ids), **tensors)
            except Exception as error:
                return error
            return None

        if (error := error_of(_MOST_PLACEHOLDERS + 1)) is None:
            raise NotRunnable("it fills no placeholder")
        named = [int(number) for number in re.findall(r"\d+", str(error))]
        likely = [count for number in named for count in (number, number // 32) if 0 < count <= _MOST_PLACEHOLDERS]
        for count in (*sorted(likely, reverse=True), *range(1, _MOST_PLACEHOLDERS)):
            if error_of(count) is None and error_of(count + 1) is not None:
                # SmolVLM also takes the placeholders of only some of the tiles.
                multiples = range(count, _MOST_PLACEHOLDERS + 1, count)
                return max(itertools.takewhile(lambda multiple: error_of(multiple) is None, multiples))
        raise error


SHRUNK = {f"{model_type} with media": Shrunk(model_type) for model_type in _CLASSES if within("4.49.0")}


@cache
def is_runnable(name):
    with contextlib.suppress(NotRunnable):
        return bool(SHRUNK[name].tokens_of(-1))
    return False

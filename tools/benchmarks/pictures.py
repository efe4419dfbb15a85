"""Calls with pictures, on a LLaVA and a Qwen2-VL of about 20 million parameters."""

import copy
import sys
from functools import partial

import torch
import transformers

import genfix
from genfix.support.versions import is_before
from genfix.toys.caches import cache_name
from tools.benchmarks.calls import call_rows
from tools.benchmarks.pairs import ratios, row, seconds_for

PLACEHOLDER, OPENING, TOKENS_PER_PICTURE = 999, 998, 64
NO_TRIGGER, CACHED_TURN = 1.01, 1.1
TEXT = {"vocab_size": 1000, "hidden_size": 512, "intermediate_size": 1024, "num_hidden_layers": 6}
TEXT |= {"num_attention_heads": 8, "num_key_value_heads": 8, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
EYES = {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 4, "num_attention_heads": 4}


def llava():
    eyes = transformers.CLIPVisionConfig(**EYES, image_size=112, patch_size=14)
    config = transformers.LlavaConfig(
        vision_config=eyes,
        text_config=transformers.LlamaConfig(**TEXT),
        image_token_index=PLACEHOLDER,
        image_seq_length=TOKENS_PER_PICTURE,
    )
    return transformers.LlavaForConditionalGeneration(config), lambda count, _: {
        "pixel_values": torch.rand(count, 3, 112, 112)
    }


def qwen():
    def tensors(count, ids):
        types = {} if is_before("5.3") else {"mm_token_type_ids": (ids == PLACEHOLDER).long()}
        return {
            "pixel_values": torch.rand(count * 256, 1176),
            "image_grid_thw": torch.tensor([[1, 16, 16]] * count),
            **types,
        }

    text = {**TEXT, "rope_scaling": {"rope_type": "default", "mrope_section": [8, 12, 12]}}
    eyes = {"depth": 4, "embed_dim": 256, "hidden_size": 512, "num_heads": 4}
    config = transformers.Qwen2VLConfig(
        vision_config=eyes, text_config=text, image_token_id=PLACEHOLDER, vision_start_token_id=OPENING
    )
    return transformers.Qwen2VLForConditionalGeneration(config), tensors


def paligemma():
    """It must read the whole prompt again."""
    eyes = transformers.SiglipVisionConfig(**EYES, image_size=112, patch_size=14)
    sizes = {"image_token_index": PLACEHOLDER, "projection_dim": 512, "hidden_size": 512, "vocab_size": 1000}
    config = transformers.PaliGemmaConfig(
        vision_config=eyes, text_config=transformers.GemmaConfig(**TEXT, head_dim=64), **sizes
    )
    return transformers.PaliGemmaForConditionalGeneration(config), llava()[1]


def misses(make):
    def inputs(turns):
        ids = torch.tensor([[*range(5, 25), OPENING, *[PLACEHOLDER] * TOKENS_PER_PICTURE, *range(30, 40)] * turns])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids), **tensors(turns, ids)}

    def seconds(selection, call, cache=None):
        given = {cache_name(model): copy.deepcopy(cache)} if cache else {}
        with genfix.patched(only=selection):
            return seconds_for(lambda: model.generate(**call, **given, min_new_tokens=8, max_new_tokens=8))

    model, tensors = make()
    first, second = inputs(1), inputs(2)
    with genfix.patched():
        cache = model.eval().generate(**first, max_new_tokens=1, return_dict_in_generate=True)[cache_name(model)]
    turn = ratios(lambda: seconds([], second), lambda: seconds(None, second, cache), 10)
    plain = partial(model.generate, **first, min_new_tokens=8, max_new_tokens=8)
    return call_rows(f"{make.__name__}, no trigger", model, plain, 10, NO_TRIGGER) | row(
        f"{make.__name__}, a cached turn against no cache", turn, CACHED_TURN
    )


transformers.logging.set_verbosity_error()
torch.manual_seed(0)
missed = [misses(make) for make in (llava, qwen, paligemma)]
sys.exit(any(missed))

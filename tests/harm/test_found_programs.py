"""Calls in which the search has found harm. Each has a patch's trigger beside a second fault, or a lucky stock."""

import pytest

from tests.harm.test_search import PROGRAM
from tests.support import SCORED, within
from tools.search.trial import Trial

ROW = [5, 12, 19, 26, 8, 15, 22, 29]
REPEATING = [5, 12, 19] * 4
TWIN, LOOKUP, CHUNKS = {"assistant_model": "twin"}, {"prompt_lookup_num_tokens": 3}, {"prefill_chunk_size": 3}
SAMPLES = {"do_sample": True, "top_k": 0, "num_return_sequences": 2}
SAMPLING_ASSISTANT = {"do_sample": True, "top_k": 0, "assistant_model": "other"}
DECAY = {"exponential_decay_length_penalty": (1, 1.5), "min_new_tokens": 3, "eos_token_id": 2}
PADDED_NEGATIVES = {"guidance_scale": 2.0, "negative": [[0, 9, 4], [6, 7, 8]]}
STOP_WORDS = ["sky", "sea", "deep", "maybe", "two", "three", "four", "five"]


def cache(lacks, given="whole", **more):
    plain = dict.fromkeys(("old_pictures", "other_call_between", "next_turn", "asks_for_attributes"))
    return {"class": "the model's", "filled_by": "generate", "lacks": lacks, "given": given, **plain, **more}


def own_cache(kind, lacks, **more):
    return cache(lacks, is_a_subclass=True, **more) | {"class": kind}


def found(releases, model, options, *, row=ROW, **more):
    program = {**PROGRAM, "model": model, "rows": [row], "options": {"max_new_tokens": 4, **SCORED, **options}, **more}
    return pytest.param(program, id=model, marks=pytest.mark.skipif(not within(*releases), reason="other releases"))


@pytest.mark.parametrize(
    "program",
    [
        found(("4.57.0", "5.0.0"), "minimax linear first", DECAY | {"do_sample": True}, row=ROW[:2], cache=cache(3)),
        *(
            found(("4.49.0",), "llama", TWIN | {"max_new_tokens": 7, "stop_at": 2, "stop_remembers": memory})
            for memory in (True, "in a closure", "in a queue", "in a helper", "in a list")
        ),
        *(found(("5.5.0",), "lfm2", LOOKUP, cache=own_cache("dynamic", lacks)) for lacks in (0, -2)),
        found(
            ("4.52.0", "4.53.0"),
            "smolvlm as IMAGE_TEXT_TO_TEXT",
            {},
            row=ROW[:2],
            form="embeds",
            cache=cache(3, given="new"),
        ),
        found(
            ("5.5.0",),
            "llama",
            {"num_beams": 2},
            row=ROW[:5],
            adapter="soft prompt",
            cache=cache(3, given="new with a full mask"),
        ),
        found(("4.57.0", "5.0.0"), "lfm2", TWIN, row=ROW[:1], form="embeds"),
        found(("4.57.0", "5.0.0"), "lfm2", TWIN | {"stop_strings": ["STOP"]}, row=ROW[:1]),
        found(
            ("5.5.0", "5.18.0"),
            "llava_onevision with media",
            {"num_beams": 2},
            rows=[[5, 12, -1, -3, 19, 26], [-2, 8, 15]],
            cache=cache(3, old_pictures=True),
        ),
        found(("5.5.0",), "jamba attention first", {"use_cache": False}, row=ROW[:2], cache=cache(-2)),
        found(
            ("4.57.0", "5.0.0"),
            "qwen2-audio",
            {"use_cache": False, "stop_strings": ["sky"]},
            row=[5, -1, 12],
            cache=cache(3),
        ),
        found(("4.57.0", "5.0.0"), "lfm2", TWIN | {"max_time": 0.0}, row=ROW[:4], form="embeds", cache=cache(1, "new")),
        *(
            found(
                ("4.44.0", "4.45.0"), "mamba2", {"max_new_tokens": 3, "allowed": 3} | rows, row=ROW[:2], form="embeds"
            )
            for rows in ({"num_beams": 2}, SAMPLES)
        ),
        found(
            ("4.57.0", "5.14.0"),
            "mistral",
            {"do_sample": True, "top_k": 0, "assistant_model": "other", "stop_at": 3, "stop_remembers": True},
            row=REPEATING,
        ),
        found(
            ("5.5.0", "5.7.0"),
            "qwen3_5 with media",
            {"max_new_tokens": 3, "allowed": 3},
            row=[5, -1, 12],
            cache=own_cache("plain", "all but one", other_call_between=True, next_turn="with a picture"),
        ),
        found(
            ("5.5.0", "5.14.0"),
            "qwen2-vl",
            {"max_new_tokens": 3, "assistant_model": "other", "stop_at": 2, "stop_remembers": True},
            row=[5, -3, -1, 12],
            cache=cache(3, "new with both"),
        ),
        found(("5.26.0",), "jamba", LOOKUP, form="embeds", cache=cache(1, "new with a full mask")),
        *(
            found(("5.5.0",), "llama", {"stop_at": 1}, row=ROW[:1], cache=own_cache(kind, 0))
            for kind in ("dynamic", "static")
        ),
        found(("5.5.0", "5.14.0"), "llama", LOOKUP, cache=own_cache("dynamic", 0)),
        found(("5.5.0",), "qwen2.5-vl", {}, row=[-1, 5, 12], cache=own_cache("static", 1, filled_by="forward")),
        found(
            ("5.5.0",),
            "paligemma",
            {},
            row=[-1, *ROW],
            cache=own_cache("static", 0, filled_by=None, old_pictures=True, next_turn="with a picture"),
        ),
        found(
            ("5.0.0", "5.23.0"),
            "mllama",
            CHUNKS,
            row=[-1, 5, 12],
            cache=cache(0, filled_by=None) | {"class": "static"},
        ),
        found(
            ("4.44.0", "4.45.0"),
            "gemma2 wide",
            TWIN | {"max_new_tokens": 7, "min_new_tokens": 2, "eos_token_id": list(range(2, 24)), "stop_at": 2},
            row=[*ROW, 11, 18, 25, 7, 14, 21, 28, 10],
        ),
        found(("4.44.0", "5.0.0"), "dbrx as CAUSAL_LM", PADDED_NEGATIVES, rows=[ROW[:2], ROW[4:6]]),
        found(("4.44.0", "4.45.0"), "gpt_neox as CAUSAL_LM", PADDED_NEGATIVES, rows=[ROW[:2], ROW[4:6]]),
        found(
            ("5.3.0",),
            "llava",
            {"num_beams": 2},
            rows=[[-3, 5, 12, 19, -1, 5, 12, 19], [-2, 8, 15, 22, 8]],
            padding="gap",
            cache=cache("half", "new"),
        ),
        found(
            ("4.49.0", "4.50.0"),
            "gemma2",
            LOOKUP | {"eos_token_id": list(range(2, 30)), "min_new_tokens": 2},
            source="config",
        ),
        found(
            ("4.49.0", "4.50.0"),
            "llava_onevision with media",
            {"do_sample": True, "top_k": 0, "assistant_model": "other", "stop_at": 2} | DECAY,
            row=[5, 12, 19, 26, 8, 15, 22, 29, 11, 18, 25, 7, 14, 21, 28, -1, 10],
            cache=cache("all but one", "new with both"),
        ),
        found(
            ("4.52.0", "4.53.0"),
            "gemma2",
            PADDED_NEGATIVES | {"allowed": 14, "stop_strings": ["sky", "sea", "yes", "no", "maybe"]},
            rows=[[*ROW, 11, 18, 25, 7, 14], [*ROW[4:], 11, 18, 25, 7, 14, 21, 28, 10, 17, 24, 6, 13]],
            padding="gap",
            cache=cache(3),
        ),
        found(("5.26.0",), "recurrent_gemma", LOOKUP, row=ROW[:4], cache=cache(3, "new")),
        found(("5.26.0",), "recurrent_gemma", LOOKUP, row=ROW[:4], form="embeds", cache=cache(2, "new")),
        found(
            ("5.18.0", "5.19.0"),
            "gpt2",
            {"max_new_tokens": 3, "assistant_model": "other", "guidance_scale": 2.0},
            row=[*ROW, 11, 18, 25, 7, 14, 21, 28, 10],
            adapter="prefix",
        ),
        found(
            ("4.49.0", "4.52.0"),
            "qwen2-vl",
            {"guidance_scale": 2.0, "negative": [[9, 4]]},
            rows=[[-1, 5, 12], [8, -2, 15]],
            cache=cache(0, filled_by=None, **{"class": "static"}),
        ),
        found(
            ("5.26.0",),
            "zamba",
            {"assistant_model": "other", "stop_strings": STOP_WORDS},
            row=ROW[:5],
            cache=cache(3, "new"),
        ),
        found(("4.57.0", "5.0.0"), "llama", TWIN, form="both", cache=cache(1, "new with both")),
        found(("5.18.0", "5.19.0"), "recurrent_gemma", {}, row=ROW[:4], cache=cache(2, "new")),
        found(("5.27.0",), "moss_transcribe_diarize with media", {}, cache=cache("half", "new")),
        found(
            ("4.44.0", "4.45.0"),
            "gemma2",
            LOOKUP | {"max_new_tokens": 3, "encoder_repetition_penalty": 1.5},
            row=[*ROW, 11, 18, 25, 7, 14],
            cache=cache("half", "new with a full mask", **{"class": "plain"}),
        ),
        found(
            ("5.18.0", "5.19.0"),
            "llama",
            {
                "do_sample": True,
                "top_k": 0,
                "num_beams": 2,
                "stop_strings": STOP_WORDS,
                "encoder_repetition_penalty": 1.5,
            },
            row=REPEATING * 3,
            selection=("its subject", 0),
        ),
        found(
            ("5.27.0",),
            "qwen4_moe with media",
            TWIN,
            row=[-1, *REPEATING, *ROW[:5], -3, *REPEATING, *ROW],
            cache=cache("half", filled_by="forward", other_call_between=True, **{"class": "static"}),
        ),
        found(
            ("5.27.0",),
            "qwen4_moe with media",
            TWIN,
            row=[-1, *REPEATING, *ROW[:5], -3, *REPEATING, *ROW],
            cache=own_cache("static", "half", filled_by="forward", other_call_between=True),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "open-llama as CAUSAL_LM",
            {"max_new_tokens": 3, "do_sample": True, "top_k": 0, "assistant_model": "other"},
            row=ROW[:2],
            cache=cache(0),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "gemma2 wide",
            TWIN | {"guidance_scale": 2.0, "negative": [[9, 4]]},
            row=[*ROW, 11, 18, 25, 7, 14, 21, 28, 10],
            form="both",
            cache=cache(3, **{"class": "dynamic"}),
        ),
        found(("4.49.0", "4.50.0"), "gemma2", DECAY, row=ROW[:4], source="config"),
        found(
            ("5.24.0",),
            "llava on lfm2",
            {"max_new_tokens": 7, "assistant_model": "other"},
            row=[-1, -3, 5, 12],
            cache=cache("all but one", filled_by="forward", **{"class": "static"}),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "switch_transformers as SEQ_TO_SEQ_CAUSAL_LM",
            {"max_new_tokens": 3, "do_sample": True, "top_k": 0} | DECAY,
            rows=[ROW[:2], ROW[4:]],
        ),
        found(
            ("4.44.0", "4.45.0"),
            "ctrl as CAUSAL_LM",
            {"do_sample": True, "top_k": 0} | DECAY,
            row=[*REPEATING, 5],
            cache=cache("half", "new with positions"),
        ),
        found(
            ("4.49.0", "4.50.0"),
            "gemma2",
            {"guidance_scale": 2.0},
            row=REPEATING + ROW[3:5],
            cache=cache("half", "new"),
        ),
        found(
            ("4.49.0", "4.50.0"),
            "gptsan-japanese as SEQ_TO_SEQ_CAUSAL_LM",
            TWIN | DECAY | {"max_new_tokens": 7},
            row=ROW[:6],
        ),
        found(
            ("4.49.0", "4.50.0"),
            "got_ocr2 with media",
            {"num_beams": 2},
            rows=[[-1, *ROW[:5]], [8, 15, -2, 22, -4, 8, 15]],
            cache=cache("all but one"),
        ),
        found(("4.49.0", "4.50.0"), "mllama", TWIN, row=[-1, 5, 12], cache=cache(0, old_pictures=True)),
        found(
            ("4.52.0", "4.53.0"),
            "gpt_neox_japanese as CAUSAL_LM",
            {"use_cache": False},
            cache=cache("all but one", "new with positions"),
        ),
        found(("4.52.0", "4.53.0"), "gemma2 wide", {}, cache=cache(2, "new with a full mask", other_call_between=True)),
        found(
            ("4.52.0", "4.53.0"),
            "blip-2 with media",
            {"num_beams": 2},
            row=[5, 12, -1, 19],
            cache=cache("all but one", old_pictures=True),
        ),
        found(("4.52.0", "4.53.0"), "granitemoehybrid", {"guidance_scale": 2.0}, cache=cache(0)),
        found(("4.57.0", "5.0.0"), "paligemma", TWIN | CHUNKS, row=[5, 12, 19] * 12),
        found(
            ("4.57.0", "5.0.0"),
            "gemma2",
            {"assistant_model": "other"},
            form="both",
            cache=cache(2, "new", **{"class": "plain"}),
        ),
        found(
            ("4.57.0", "5.0.0"), "kosmos-2.5 as IMAGE_TEXT_TO_TEXT", {"guidance_scale": 2.0} | CHUNKS, cache=cache(1)
        ),
        found(("5.5.0", "5.9.0"), "granite_speech with media", SAMPLES | CHUNKS, row=[-3, -1, *ROW]),
        found(
            ("5.12.0", "5.13.0"),
            "gpt2",
            {"do_sample": True, "top_k": 0} | DECAY,
            row=REPEATING[:8],
            cache=cache("half", "new"),
        ),
        found(
            ("5.12.0", "5.13.0"),
            "llama",
            LOOKUP | {"eos_token_id": list(range(2, 24))},
            row=ROW[:5],
            adapter="soft prompt",
        ),
        found(
            ("5.5.0", "5.9.0"),
            "internvl with media",
            SAMPLES | CHUNKS,
            row=[-1, *ROW, -3, *ROW],
            cache=cache(3, old_pictures=True),
        ),
        found(
            ("4.49.0", "4.50.0"),
            "llava as IMAGE_TEXT_TO_TEXT",
            {"assistant_model": "other", "stop_strings": ["sky"]},
            row=[5],
            form="both",
            cache=cache("all but one", "new", filled_by="forward"),
        ),
        found(
            ("4.57.0", "5.0.0"),
            "granite_speech with media",
            {},
            rows=[[5, 12, -3, -1, 15], [8, 15, 22, 29, 11, -2, 13]],
            cache=cache("all but one", old_pictures=True),
        ),
        found(
            ("5.5.0", "5.9.0"),
            "glm46v with media",
            LOOKUP | {"guidance_scale": 2.0, "negative": [[9, 4]]},
            row=[-1, *REPEATING],
            cache=cache(1, "new with a full mask", filled_by="forward"),
        ),
        found(
            ("5.5.0", "5.9.0"),
            "qwen2-vl",
            {"assistant_model": "other", "guidance_scale": 2.0, "negative": [[9, 4]]},
            cache=cache(2, "new", filled_by="forward"),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "switch_transformers as SEQ_TO_SEQ_CAUSAL_LM",
            {"do_sample": True, "top_k": 0, "assistant_model": "other", "stop_strings": ["sky"]},
        ),
        found(
            ("4.44.0", "4.45.0"),
            "gemma2 wide",
            {"do_sample": True, "top_k": 0} | DECAY,
            row=REPEATING + ROW[:4],
            cache=cache(3, "new"),
        ),
        found(
            ("4.52.0", "4.53.0"),
            "shieldgemma2 with media",
            CHUNKS,
            row=[*REPEATING[:6], -1, *REPEATING[:7]],
            cache=cache(-2, "new with both"),
        ),
        found(
            ("4.57.0", "5.0.0"),
            "blip-2 with media",
            {"do_sample": True, "top_k": 0} | DECAY,
            row=[5, 12, 19, 26, -1, 8],
            cache=cache("all but one", old_pictures=True),
        ),
        found(("5.5.0", "5.9.0"), "lfm2", LOOKUP | {"use_cache": False}, cache=cache("half", filled_by="forward")),
        found(
            ("5.5.0", "5.9.0"),
            "mistral",
            {"guidance_scale": 2.0, "negative": [[9, 4]]},
            rows=[REPEATING + ROW[:4], ROW[:6]],
            cache=cache(0, **{"class": "static"}),
        ),
        found(("5.26.0",), "recurrent_gemma", TWIN, row=[5], cache=cache("all but one", filled_by="forward")),
        found(
            ("4.44.0", "4.45.0"),
            "electra as CAUSAL_LM",
            {"do_sample": True, "top_k": 0, "assistant_model": "other", "stop_at": 2},
            row=ROW[:6],
        ),
        found(
            ("5.26.0",),
            "jamba",
            LOOKUP | {"output_hidden_states": True},
            override=("names its parameters", "_sample"),
        ),
        found(
            ("5.26.0",),
            "kosmos-2.5 as IMAGE_TEXT_TO_TEXT",
            {"guidance_scale": 2.0, "negative": [[0, 9, 4], [6, 7, 8]]},
            rows=[ROW[:5], ROW],
        ),
        found(
            ("5.13.0", "5.14.0"), "gpt2", LOOKUP | {"guidance_scale": 2.0}, row=REPEATING[:10], adapter="soft prompt"
        ),
        found(("5.18.0", "5.21.0"), "llama", CHUNKS, cache=cache("all but one", "new with positions")),
        found(("5.18.0",), "exaone4_5 with media", {"assistant_model": "other"}, cache=cache(3, "new")),
        found(("5.18.0", "5.21.0"), "lfm2_moe", CHUNKS, cache=cache("all but one", "new with positions")),
        found(("5.26.0",), "mistral", CHUNKS, form="both", cache=cache(0, **{"class": "static"})),
        found(("5.26.0",), "jamba attention first", LOOKUP, cache=cache(1, "new with positions")),
        found(("5.26.0",), "zamba", {"use_cache": False} | CHUNKS, cache=cache(0, filled_by="forward")),
        found(
            ("5.26.0",),
            "paligemma",
            TWIN | {"guidance_scale": 2.0, "stop_strings": ["sky"]},
            row=[5, 12, -1, 19],
            cache=cache("all but one"),
        ),
        found(("5.18.0", "5.21.0"), "llama", {"do_sample": True, "top_k": 0} | CHUNKS | DECAY, adapter="soft prompt"),
        found(
            ("5.5.0", "5.19.0"),
            "gpt2",
            {"num_beams": 3} | CHUNKS,
            adapter="soft prompt",
            cache=cache(0, filled_by=None, **{"class": "quantized"}),
        ),
        found(
            ("5.26.0",),
            "zamba2",
            {"do_sample": True, "top_k": 0, "assistant_model": "other", "stop_strings": ["five"], "stop_at": 2},
            row=[*ROW, 11, 18, 25, 7, 14, 21, 28, 10],
        ),
        found(
            ("5.2.0",),
            "qwen2_5_omni with media",
            {},
            rows=[[5, 12, 19, -1, 26], [-2, *ROW]],
            cache=cache(3, filled_by="forward"),
        ),
        found(
            ("5.5.0", "5.6.0"),
            "qwen2-audio",
            CHUNKS,
            row=[*ROW, -1, 6],
            override=("names its parameters", "prepare_inputs_for_generation"),
        ),
        found(
            ("5.5.0", "5.6.0"), "aria with media", {}, rows=[[-1, *ROW], [-4, -2, 8]], cache=cache(0, old_pictures=True)
        ),
        found(("5.5.0", "5.6.0"), "olmo_hybrid as CAUSAL_LM", CHUNKS, cache=cache(1, "new", filled_by="forward")),
        found(
            ("4.50.0", "4.54.0"),
            "smolvlm with media",
            {"assistant_model": "other", "allowed": 9},
            row=[5, -1, 12, 19],
            cache=cache("all but one", filled_by="forward"),
        ),
        found(
            ("5.26.0",),
            "qwen2-vl",
            {"guidance_scale": 2.0},
            rows=[[-1, 5], [*ROW, -2, 15]],
            cache=cache(1, "new with a full mask", filled_by="forward", other_call_between=True),
        ),
        found(("5.27.0",), "glm5_next with media", {}, row=[-1, *ROW], cache=cache("half", "new")),
        found(
            ("5.21.0",),
            "gemma3",
            {"num_beams": 2},
            row=[5, 12, -1, 19],
            cache=cache("all but one", "new with a full mask"),
        ),
        found(("5.26.0",), "exaone4_5 as IMAGE_TEXT_TO_TEXT", {}, row=REPEATING + ROW[:2], cache=cache("half", "new")),
        found(
            ("5.18.0", "5.19.0"),
            "recurrent_gemma as CAUSAL_LM",
            CHUNKS,
            row=REPEATING[:5],
            cache=cache(2, "new with a full mask", **{"class": "dynamic"}),
        ),
        found(("4.57.0", "5.0.0"), "lfm2", TWIN | {"stop_strings": ["five"]}, row=ROW[:2], cache=cache(1)),
        found(("5.26.0",), "gemma2 wide", CHUNKS, form="both", cache=cache("all but one", "new with a full mask")),
        found(
            ("4.49.0", "4.50.0"),
            "gpt2",
            TWIN | DECAY | {"max_new_tokens": 7},
            row=ROW[:6],
            form="both",
            cache=cache("all but one", filled_by="forward"),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "gemma2",
            LOOKUP | {"stop_at": 2},
            row=[*ROW, 11, 18, 25, 7, 14, 21],
            form="both",
            cache=cache(2, filled_by="forward", **{"class": "plain"}),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "mbart as CAUSAL_LM",
            {"max_new_tokens": 3, "do_sample": True, "top_k": 0, "assistant_model": "other", "guidance_scale": 2.0},
            selection=("one", 1),
        ),
        found(("5.18.0", "5.19.0"), "deepseek_v4", {"num_beams": 2, "guidance_scale": 2.0, "negative": [[9, 4]]}),
        found(
            ("5.18.0", "5.19.0"),
            "lfm2_moe",
            CHUNKS,
            row=ROW[:5],
            form="embeds",
            cache=cache("half", "new with a full mask"),
        ),
        found(
            ("5.18.0", "5.19.0"),
            "gpt2",
            TWIN | {"guidance_scale": 2.0, "max_new_tokens": 3},
            row=REPEATING[:8],
            adapter="prefix",
            cache=cache("all but one", filled_by="forward", **{"class": "plain"}),
        ),
        found(("5.5.0", "5.6.0"), "granite_speech with media", CHUNKS, row=[8, -4, 25, -2, 17]),
        found(
            ("5.26.0",),
            "llama",
            {"allowed": 14, "stop_strings": ["sky", "sea", "yes", "no", "maybe"]},
            rows=[ROW[:2], [8, 15, 22, 29, 11, 18, 25, 7]],
            cache=cache(-2, filled_by="forward", **{"class": "dynamic"}),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "electra as CAUSAL_LM",
            {"assistant_model": "other", "guidance_scale": 2.0, "negative": [[0, 9, 4]], "stop_at": 2},
            row=REPEATING[:5],
        ),
        found(
            ("4.49.0", "4.50.0"),
            "gpt2",
            LOOKUP | {"eos_token_id": 12},
            row=ROW[:2],
            form="both",
            cache=cache("half", "new"),
        ),
        found(
            ("4.52.0", "4.53.0"),
            "llava",
            CHUNKS,
            row=[5, 12, 19, 5, 12, -1, 19],
            cache=cache("all but one", "new with a full mask"),
        ),
        found(
            ("4.57.0", "5.0.0"),
            "qwen2-vl",
            {"guidance_scale": 2.0, "negative": [[9, 4]]},
            row=[*REPEATING[:6], -3, *REPEATING[:6], -1, 5],
            cache=cache("half", "new with a full mask", filled_by="forward"),
        ),
        found(("5.5.0", "5.6.0"), "minimax", {"allowed": 9, "eos_token_id": 9}, row=[5], cache=cache(0)),
        found(
            ("5.5.0", "5.6.0"),
            "llava on lfm2",
            {"use_cache": False},
            row=[-1, 5, 12],
            cache=cache(3, old_pictures=True),
        ),
        found(("5.26.0",), "jamba attention first", TWIN, row=ROW[:4], cache=cache(2, "new")),
        found(("5.26.0",), "mamba", TWIN, cache=cache(2, "new")),
        found(("5.26.0",), "jamba", TWIN | {"stop_strings": ["five"]}, row=ROW[:7], cache=cache(5, "new")),
        found(("5.26.0",), "mamba2", TWIN, row=ROW[:6], cache=cache(2, "new")),
        found(("5.26.0",), "falcon_mamba", {"assistant_model": "other"}, cache=cache(2, "new with positions")),
        found(
            ("5.26.0",),
            "gemma3",
            {},
            row=[-3, -1, 5, 12],
            cache=cache("all but one", old_pictures=True, **{"class": "static"}),
        ),
        found(("5.18.0", "5.19.0"), "llama", CHUNKS | {"num_beams": 2}, adapter="soft prompt", cache=cache(1)),
        found(
            ("5.26.0",),
            "gemma2 wide",
            {"allowed": 14, "eos_token_id": [14, 28]},
            row=[5],
            cache=cache(0, filled_by="forward", **{"class": "static"}),
        ),
        found(
            ("5.26.0",),
            "granite_speech_plus with media",
            CHUNKS,
            rows=[[5], [*ROW, -2, 17]],
            cache=cache(-2, filled_by="forward", old_pictures=True),
        ),
        found(
            ("5.26.0",),
            "gpt2",
            {"max_new_tokens": 3, "assistant_model": "other", "allowed": 9, "eos_token_id": 9, "guidance_scale": 2.0},
            row=ROW[:2],
            adapter="soft prompt",
        ),
        found(
            ("5.26.0",),
            "jamba",
            TWIN | {"stop_strings": ["five"]},
            row=REPEATING[:5],
            adapter="soft prompt",
            cache=cache(3, "new with a full mask", **{"class": "dynamic"}),
        ),
        found(("5.18.0", "5.19.0"), "deepseek_v4", CHUNKS, row=REPEATING[:5], form="both", cache=cache("all but one")),
        found(("5.18.0", "5.19.0"), "deepseek_v4 as CAUSAL_LM", {}, row=[*REPEATING, 5], cache=cache(-2)),
        found(("4.50.0", "4.51.1"), "gemma3 as IMAGE_TEXT_TO_TEXT", TWIN | DECAY, row=ROW[:4]),
        found(
            ("4.55.0", "5.0.0"),
            "qwen2.5-vl",
            CHUNKS,
            row=[5, -1, 12],
            cache=cache("all but one", "new with both", filled_by="forward"),
        ),
        found(
            ("4.52.0", "5.0.0"),
            "llava",
            TWIN | {"max_new_tokens": 3},
            row=[-3, *REPEATING[:4], -1, *REPEATING[1:5]],
            cache=cache("all but one", "new with both"),
        ),
        found(
            ("5.3.0",),
            "qwen3.5",
            {},
            row=[5, 12, -3, -1, 19, 5, 12],
            cache=cache("half", filled_by="forward", **{"class": "quantized"}),
        ),
        found(
            ("4.41.0", "4.45.0"),
            "rwkv as CAUSAL_LM",
            {"max_new_tokens": 7, "num_beams": 2, "stop_strings": STOP_WORDS},
            row=REPEATING[:5],
            cache=cache(3),
        ),
        found(
            ("4.55.0", "5.0.0"),
            "aria with media",
            LOOKUP | {"max_new_tokens": 3},
            row=[-1, *ROW[:3], -3, *ROW[3:5]],
            cache=cache("all but one", "new with both"),
        ),
        found(("5.27.0",), "paligemma", LOOKUP, row=[5, 12, -1], cache=cache(-2, old_pictures=True)),
        found(("4.54.0", "5.0.0"), "lfm2", {"do_sample": True, "top_k": 0} | DECAY, row=ROW[:2], cache=cache(1)),
        found(
            ("4.57.0", "5.0.0"),
            "mistral3 with media",
            {"max_new_tokens": 3, "do_sample": True, "top_k": 0, "assistant_model": "other", "early_stopping": True}
            | {"allowed": 9, "eos_token_id": 9, "cache_implementation": "static"},
            row=[-1, *REPEATING[:8]],
            source="config over the checkpoint",
        ),
        found(("5.27.0",), "step3p7 as IMAGE_TEXT_TO_TEXT", {}, cache=cache(-2, **{"class": "static"})),
        found(
            ("4.55.0", "5.0.0"),
            "llama",
            CHUNKS | {"do_sample": True, "top_k": 0} | DECAY,
            cache=cache("half", "new with both"),
        ),
        found(("5.0.0", "5.3.0"), "llava", LOOKUP, row=REPEATING[:7], form="both", cache=cache(0)),
        found(("5.0.0", "5.3.0"), "llava", {}, form="both", cache=cache(0)),
        found(("4.55.0", "5.0.0"), "paligemma", SAMPLES, form="embeds", cache=cache(1, "new with both")),
        found(
            ("4.54.0", "5.0.0"),
            "lfm2",
            {"do_sample": True, "top_k": 0} | DECAY,
            row=[5, 9],
            cache=cache(1, "new with both"),
        ),
        found(
            ("4.44.0", "4.45.0"),
            "xlm-prophetnet as CAUSAL_LM",
            LOOKUP | {"min_new_tokens": 2, "eos_token_id": list(range(2, 24))},
            row=ROW[:2],
        ),
        found(
            ("4.52.0", "5.0.0"),
            "granite_speech with media",
            {},
            rows=[[5, 12, 19, -3, -1, 5], [-2, *ROW, *ROW]],
            cache=cache("half", old_pictures=True),
        ),
        found(("5.18.0", "5.19.0"), "jamba", CHUNKS | {"max_new_tokens": 3}, cache=cache(1, "new")),
        found(
            ("5.27.0",),
            "llava on lfm2",
            TWIN | {"max_new_tokens": 3},
            row=[-1, 5, 12],
            cache=cache("all but one", old_pictures=True, next_turn="with a picture", **{"class": "static"}),
        ),
        found(("4.41.0", "4.42.0"), "jamba", {"guidance_scale": 2.0}, row=ROW[:4], cache=cache(3)),
        found(
            ("4.56.0", "4.57.0"),
            "gemma2",
            {"max_new_tokens": 3, "do_sample": True, "top_k": 0, "assistant_model": "other", "stop_at": 2},
            row=REPEATING[:10],
            cache=cache(0, filled_by="forward"),
        ),
        found(("5.3.0", "5.4.0"), "llama", TWIN, row=ROW[:1], cache=cache(0)),
        found(("5.0.0", "5.4.0"), "recurrent_gemma", CHUNKS, row=ROW[:1]),
        found(("5.8.0", "5.9.0"), "recurrent_gemma", CHUNKS, row=ROW[:1], cache=cache(0, filled_by="forward")),
        found(("4.46.1", "4.48.0"), "llava", {}, row=[-1, *ROW[:6]], cache=cache("half", "new")),
        found(
            ("4.46.1", "4.48.0"),
            "llava",
            LOOKUP | {"stop_strings": STOP_WORDS, "encoder_repetition_penalty": 1.5},
            row=[*ROW, -3, -1, 11, 18, 25, 7, 14, 21, 28, 10],
        ),
        found(
            ("4.45.0", "4.48.0"),
            "gemma2",
            {"guidance_scale": 2.0, "negative": [[9, 4]]},
            row=REPEATING + ROW + ROW[:4],
            cache=cache("half", "new"),
        ),
        found(
            ("4.49.0",),
            "mistral",
            DECAY | SAMPLING_ASSISTANT | {"stop_at": 2, "stop_remembers": "in a closure"},
            row=ROW[:2],
        ),
        found(
            ("5.27.0",),
            "mllama",
            TWIN | {"max_new_tokens": 3, "eos_token_id": [*range(2, 14)]},
            row=[-1, *ROW[:2]],
            cache=cache(3, filled_by=None) | {"class": "dynamic"},
        ),
        found(
            ("5.26.0",),
            "lfm2",
            {"max_new_tokens": 7, "assistant_model": "other"},
            row=ROW[:4],
            form="both",
            cache=cache(3, "new"),
        ),
        found(
            ("4.57.0",),
            "llava",
            SAMPLING_ASSISTANT
            | {"allowed": 3, "guidance_scale": 2.0, "negative": [[9, 4]], "stop_at": 2, "stop_remembers": "in a list"},
            row=[-3, -1, *ROW[:2]],
            cache=cache(0, filled_by="forward"),
        ),
        found(
            ("4.44.0",),
            "mistral",
            {"assistant_model": "other", "guidance_scale": 2.0, "eos_token_id": [*range(2, 14)]}
            | {"max_new_tokens": 3, "stop_at": 2, "stop_remembers": "in a closure"},
            row=ROW[:1],
            cache=cache(0),
        ),
        found(("4.52.0", "4.53.0"), "qwen2-audio", LOOKUP, row=[-1, 5], cache=cache(3, "new with both")),
        found(
            ("4.41.0", "4.45.0"),
            "xlm-roberta-xl as CAUSAL_LM",
            SAMPLING_ASSISTANT | {"stop_at": 3, "stop_remembers": "in a helper"},
            row=ROW[:2],
        ),
        found(
            ("4.50.0", "4.53.0"),
            "gemma2 wide",
            TWIN | {"allowed": 3, "eos_token_id": [*range(2, 14)], "stop_at": 2, "stop_remembers": "in a helper"},
            row=ROW[:2],
            cache=cache(3) | {"class": "dynamic"},
        ),
        found(("4.44.0", "4.45.0"), "gemma2", TWIN | {"guidance_scale": 2.0, "max_time": 0.0}, row=ROW[:2]),
        found(
            ("4.41.0", "4.57.0"),
            "bart",
            {"assistant_model": "other", "encoder_repetition_penalty": 1.5, "max_new_tokens": 7}
            | {"stop_at": 2, "stop_remembers": "in a closure"},
            row=REPEATING,
        ),
        found(
            ("4.57.0",),
            "mllama",
            TWIN | CHUNKS | {"max_new_tokens": 7, "stop_at": 2, "stop_remembers": True},
            row=[-1, 5, 12],
        ),
        found(
            ("5.5.0",),
            "llama",
            {"num_beams": 2},
            row=ROW[:5],
            adapter="soft prompt",
            cache=cache("half", "new with positions"),
        ),
        found(
            ("5.18.0",),
            "llama",
            {"assistant_model": "other", "max_time": 0.0},
            row=ROW[:1],
            cache=own_cache("plain", 0),
        ),
        found(
            ("4.52.0", "4.53.0"),
            "gemma3",
            CHUNKS,
            row=[*REPEATING, *ROW[:6], -1, *REPEATING, *ROW[:6]],
            cache=cache("half", "new"),
        ),
        found(
            ("4.52.0", "4.53.0"),
            "gemma2 wide",
            {"dola_layers": [0]},
            row=[*REPEATING, 5, 12],
            cache=cache(-2, other_call_between=True),
        ),
        found(
            ("5.5.0", "5.18.0"),
            "paddleocr_vl with media",
            {"assistant_model": "other", "max_new_tokens": 3},
            row=[*REPEATING, *REPEATING, *REPEATING[:11], -1, 14],
            cache=cache("half", "new with a full mask"),
        ),
    ],
)
def test_no_harm(program):
    trial = Trial(program)
    assert not isinstance(trial.patched[-1].error, ImportError), "an adapter needs peft, which `nox -s harm` adds"
    finding = trial.finding()
    assert finding.harm is None, finding.details


@pytest.mark.parametrize(
    "program",
    [
        found(("4.49.0",), "paligemma", LOOKUP, row=[-1, *REPEATING[:7]], cache=cache(0)),
        found(("4.49.0",), "paligemma", TWIN, row=[-1, *ROW[:2]], cache=cache(0, old_pictures=True)),
        found(("4.49.0", "5.0.0"), "llama", TWIN | {"max_new_tokens": 7}, row=ROW[:3], form="both", cache=cache(0)),
        found(("4.49.0", "5.0.0"), "llama", LOOKUP, row=REPEATING[:7], form="both", cache=cache(0)),
        found(("4.49.0", "5.0.0"), "llama", LOOKUP, row=ROW[:1], form="both"),
        found(("4.49.0", "5.0.0"), "paligemma", TWIN | {"max_new_tokens": 7}, row=ROW[:4], form="both"),
        found(("4.49.0", "5.0.0"), "paligemma", TWIN, row=ROW[:2], form="both", cache=cache(0)),
        found(("5.0.0", "5.3.0"), "llama", CHUNKS, form="both"),
        found(("5.0.0", "5.3.0"), "llama", SAMPLES, form="both", cache=cache(3, "new with both")),
        found(("4.46.1", "4.48.0"), "llava", LOOKUP | {"max_new_tokens": 1, "eos_token_id": 12}, row=[-1, 5, 12]),
        found(
            ("4.46.1", "4.48.0"),
            "llava",
            LOOKUP | {"max_new_tokens": 2, "eos_token_id": 12},
            row=[-1, 5, 12],
            cache=cache(0),
        ),
        found(("5.0.0", "5.4.0"), "audioflamingo3 with media", {}, row=[*ROW[:4], -1, 19], cache=cache("all but one")),
        found(("5.0.0", "5.3.0"), "jamba attention first", CHUNKS, form="both", cache=cache(1)),
        found(("4.42.0",), "llama", {"num_beams": 2}, row=ROW[:1], cache=cache(0)),
        found(("4.42.0",), "mistral", SAMPLES, row=ROW[:1], cache=cache(0)),
        found(("4.49.0", "5.0.0"), "git as CAUSAL_LM", {"num_beams": 2}, cache=cache(1)),
        found(("5.3.0", "5.21.0"), "llama", CHUNKS, row=ROW * 2, cache=cache("all but one", "new with a full mask")),
        *(
            found(("5.23.0",), "mistral", CHUNKS | options, row=ROW[:4], form="both", cache=cache(lacks))
            for options, lacks in (({}, 1), ({}, 3), ({"num_beams": 2}, 3))
        ),
        found(("5.27.0",), "bamba", SAMPLING_ASSISTANT, row=ROW[:2], cache=own_cache("static", 0)),
    ],
)
def test_genfix_stands_aside_no_further_than_it_must(program):
    assert [call["ends"] for call in Trial(program).calls()] == ["right"]

"""Calls that are close to a harmful one, and that genfix must still get right."""

from tests.harm.found import (
    CHUNKS,
    LOOKUP,
    REPEATING,
    ROW,
    SAMPLED_DECAY,
    SAMPLES,
    SAMPLING_ASSISTANT,
    TWIN,
    cache,
    found,
    own_cache,
)

PROGRAMS = [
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
    found(("4.52.0", "5.19.0"), "paligemma", SAMPLED_DECAY | {"use_cache": False}, row=[-1, *ROW]),
    found(
        ("4.57.0", "5.0.0"),
        "llava",
        SAMPLED_DECAY | CHUNKS,
        row=[*ROW[:6], -1, 15],
        cache=own_cache("plain", "half"),
    ),
    found(("5.18.0",), "qwen2-vl", LOOKUP, row=[-1, *ROW[:5], -3, 22, 29], cache=cache("half", "new with a full mask")),
    found(("5.18.0",), "qwen3.5", CHUNKS, row=[5, -1, *ROW], cache=cache(1, other_call_between=True)),
    *(found(("5.25.0",), model, {}, rows=[ROW, ROW[:5]], cache=cache(1)) for model in ("mamba", "falcon_mamba")),
    found(("5.5.0", "5.6.0"), "recurrent_gemma", LOOKUP, row=ROW[:4], cache=own_cache("dynamic", 3)),
    found(
        ("4.57.0", "5.0.0"),
        "bloom as CAUSAL_LM",
        SAMPLED_DECAY | CHUNKS,
        rows=[ROW, ROW[:3]],
        cache=own_cache("static", 1, filled_by=None),
    ),
    found(("5.18.0", "5.19.0"), "qwen3.5", {"num_beams": 2}, row=[5, -1, *ROW], cache=cache(3, old_pictures=True)),
    found(
        ("5.0.0", "5.4.0"), "llama", SAMPLED_DECAY | CHUNKS, row=ROW[:3], cache=own_cache("dynamic", 1, filled_by=None)
    ),
    found(("4.53.0", "5.3.0"), "qwen2-vl", CHUNKS, padding="gap"),
]

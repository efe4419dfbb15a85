"""Draws a call of `generate()`: its model, inputs, cache, options and foreign code."""

from tests.support import within
from tools.search.foreign import override
from tools.search.models.architectures import ARCHITECTURES
from tools.search.models.layouts import TEXT
from tools.search.models.media import FAMILIES
from tools.search.models.media_architectures import SHRUNK
from tools.search.models.toys import ADAPTERS, ENCODER_DECODERS, NARROW_HEAD

MODULES = ("transformers.generation.", "transformers.cache_utils")
_COMMON = [name for name in ("llama", "gpt2", "mistral", "mistral wide", "gemma2", "gemma2 wide") if name in TEXT]
_WITH_MEDIA = {*FAMILIES, *SHRUNK}
MODELS = [*TEXT, NARROW_HEAD, *ENCODER_DECODERS, *FAMILIES, *SHRUNK, *ARCHITECTURES]
_SAMPLING = {"do_sample": True, "top_k": 0}
_MEMORIES = [True, "in a closure", "in a queue", "in a helper", "in a list", "nothing, beside a request"]
_DRAFTS = [{"prompt_lookup_num_tokens": 3}, {"assistant_model": "twin"}, {"assistant_model": "other"}]
_MODES = [
    *[{}] * 5,
    *[{"num_beams": 2}] * 2,
    {"num_beams": 3, "num_return_sequences": 2},
    _SAMPLING,
    {**_SAMPLING, "num_return_sequences": 2},
    {**_SAMPLING, "num_beams": 2},
    *_DRAFTS,
    {"assistant_model": "twin"},
    {**_SAMPLING, "assistant_model": "other"},
]
_OLDER_MODES = [
    {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1.0},
    {"num_beams": 4, "num_beam_groups": 2, "diversity_penalty": 1.0, "num_return_sequences": 2},
    {"num_beams": 2, "force_words_ids": [[9]]},
    {"penalty_alpha": 0.5, "top_k": 3},
    {"dola_layers": [0]},
    {**_SAMPLING, "dola_layers": [0], "num_return_sequences": 2},
]
_EXTRAS = [
    {"eos_token_id": list(range(2, 14))},
    {"stop_at": 2},
    {"stop_strings": ["sky", "sea", "deep", "maybe", "two", "three", "four", "five"]},
    {"streamer": True},
    {"guidance_scale": 2.0},
    {"guidance_scale": 2.0, "negative": [[9, 4]]},
    {"guidance_scale": 2.0, "negative": [[0, 9, 4], [6, 7, 8]]},
    {"repetition_penalty": 1.5},
    {"no_repeat_ngram_size": 2},
    {"encoder_repetition_penalty": 1.5},
    {"bad_words_ids": [[1, 9], [0, 5, 6], [7]]},
    {"min_new_tokens": 2, "eos_token_id": list(range(2, 24))},
    {"exponential_decay_length_penalty": (1, 1.5), "min_new_tokens": 3, "eos_token_id": 2},
    {"renormalize_logits": True},
    {"allowed": 3},
    {"output_hidden_states": True},
    {"use_cache": False},
    {"early_stopping": True, "allowed": 9, "eos_token_id": 9},
    {"inputs_embeds": None},
    {"allowed": 14, "stop_strings": ["sky", "sea", "yes", "no", "maybe"]},  # Two tokens are allowed, and they may stop.
    {"cache_implementation": "static"},
    *[{"prefill_chunk_size": 3}] * 3 * within("4.51.0"),
]
_ON_WHICH_STOCK_MAY_RAISE = [
    {"num_beams": 2},
    {**_SAMPLING, "num_return_sequences": 2},
    *_DRAFTS[:2],
    *(extra for extra in _EXTRAS if extra.keys() == {"stop_strings"} or "guidance_scale" in extra),
    {"exponential_decay_length_penalty": (1, 1.5), "min_new_tokens": 3, "eos_token_id": 2, **_SAMPLING},
    {"inputs_embeds": None},
    *[{"prefill_chunk_size": 3}] * within("4.51.0"),
]
_WAYS_TO_GIVE = [*["whole"] * 6, "new", "new", "new with a full mask", "new with positions", "new with both"]


def _rarely(one_in):
    return [False] * (one_in - 1) + [True]


def drawn(draw, architectures):
    with_media = [name for name in architectures if name in SHRUNK]
    architectures = [name for name in architectures if name not in SHRUNK]
    groups = [
        _COMMON,
        _COMMON,
        list(TEXT),
        list(TEXT),
        [*TEXT, NARROW_HEAD, NARROW_HEAD],
        list(FAMILIES),
        list(FAMILIES),
    ]
    groups += [with_media, with_media]
    groups += [architectures, architectures, ENCODER_DECODERS]
    return drawn_on(draw, draw(draw([group for group in groups if group])))


def drawn_on(draw, model):
    options = {"max_new_tokens": draw([3, 3, 4, 7]), **draw(_MODES)}
    for extra in [draw(_EXTRAS) for _ in range(draw([0, 1, 1, 2]))]:
        options |= extra
    if not draw(_rarely(8)):
        options |= {"return_dict_in_generate": True, "output_scores": True}
    has_drafts = any(name in options for drafts in _DRAFTS for name in drafts)
    if has_drafts:
        options.pop("use_cache", None)
    if has_drafts and draw([False, True]):  # A stop inside an accepted draft makes the patch take tokens back.
        options["stop_at"] = 2
    if options.keys() & {"num_beams", "num_return_sequences"}:
        options.pop("streamer", None)
    rows = [_row(draw, model, first) for first in range(1 if has_drafts or "streamer" in options else draw([1, 1, 2]))]
    is_text = model not in _WITH_MEDIA and model not in ENCODER_DECODERS and "SEQ_TO_SEQ" not in model
    is_seq2seq = not is_text and model not in _WITH_MEDIA
    has_a_cache = not is_seq2seq and "cache_implementation" not in options and not draw(_rarely(3))
    return {
        "model": model,
        "adapter": draw([None] * 5 + list(ADAPTERS)) if model in ("llama", "gpt2", "lfm2", "jamba") else None,
        "records_its_layers": draw(_rarely(12)),
        "rows": rows,
        "padding": draw([*["usual"] * 8, "other side", "gap"]),
        "form": draw([*["ids"] * 8, "embeds", "both"]) if is_text else "ids",
        "cache": _cache(draw) if has_a_cache else None,
        "options": options,
        "source": draw([*["call"] * 4, "config", "checkpoint", "config over the checkpoint"]),
        "override": override(draw, MODULES, ["prepare_inputs_for_generation", "generate", "_sample"]),
    }


def widened(draw, program):
    """Adds the axes whose results may differ between releases, and which `nox -s agree` so leaves out."""
    if program["kind"] != "generate":
        return program
    options, cache = program["options"], program["cache"]
    if not within("4.56.0") and "streamer" not in options and draw(_rarely(12)):
        others = {name: value for name, value in options.items() if not any(name in mode for mode in _MODES)}
        options = others | draw(_OLDER_MODES)
    if any(name in options for drafts in _DRAFTS for name in drafts) and draw(_rarely(10)):
        options = options | {"max_time": 0.0}  # The time is up within the first block of tokens.
    if "stop_at" in options and draw(_rarely(4)):
        options = options | {"stop_at": draw([2, 3]), "stop_remembers": draw(_MEMORIES)}
    if cache and cache["class"] in ("dynamic", "plain", "static") and draw(_rarely(8)):
        cache = cache | {"is_a_subclass": True}
    return _with_a_loading(draw, {**program, "options": options, "cache": cache})


def _with_a_loading(draw, program):
    """Adds how the model is loaded. float64 meets the clashes of dtypes that half precision does, and can be graded."""
    if program["model"] in _WITH_MEDIA:
        return program
    has_the_default = program["model"] in (*TEXT, NARROW_HEAD) and draw([False, True, True])
    loading = {"attention": "the default"} if has_the_default else {}
    # In float64, the mask of eager attention overflows in its float32 softmax, and a padded row has only NaN.
    if len({len(row) for row in program["rows"]}) == 1 and draw(_rarely(6)):
        loading["dtype"] = "float64"
    return {**program, "loading": loading} if loading else program


def neighbours(program):
    """The program with one more option. Stock raises on some of them, which hides a fault that the program shows."""
    options = {**program["options"], "return_dict_in_generate": True, "output_scores": True}
    modes = {name for mode in _MODES for name in mode}
    for more in _ON_WHICH_STOCK_MAY_RAISE:
        is_a_mode = more in _MODES
        if (more in _DRAFTS and len(program["rows"]) > 1) or (is_a_mode and "streamer" in options):
            continue
        kept = {name: value for name, value in options.items() if not (is_a_mode and name in modes)}
        yield {**program, "options": kept | more, "override": None, "selection": ("all", 0)}


def _row(draw, model, first):
    """Lengths lie below, at and above the windows of 6 and 14, and far enough for a turn to be short beside them."""
    length, period = draw([2, 1, 4, 5, 6, 8, 10, 13, 14, 16, 36]), draw([23, 3])
    row = [5 + (7 * (place % period) + 3 * first) % 25 for place in range(length)]
    if model == "mllama":
        return [-1 - first, *row]
    for picture in range(draw([1, 1, 0, 2]) if model in _WITH_MEDIA else 0):
        row.insert(draw([0, length - 1, length // 2]), -1 - first - 2 * picture)
    return row


def _cache(draw):
    filled_by = draw(["generate", "generate", "generate", "forward", "forward", None])
    return {
        "class": draw(["the model's", "the model's", "the model's", "dynamic", "plain", "static", "quantized"]),
        "filled_by": filled_by,
        # How many of the prompt's positions it lacks. Below 0, it holds an earlier answer too.
        "lacks": draw([3, 1, 2, "half", "half", "all but one", 0, 0, -2]),
        "given": draw(_WAYS_TO_GIVE) if filled_by else "whole",
        "old_pictures": draw(_rarely(3)),
        "other_call_between": draw(_rarely(3)),
        "next_turn": draw([None, "plain", "with a picture", "alike"]),
        "asks_for_attributes": draw(_rarely(8)),
    }

"""Calls of the speech recognition pipeline, on a Whisper that hears tones as words. The oracle is what was played."""

from functools import lru_cache
from itertools import groupby

import torch

from genfix.toys import speech as speech_toys
from genfix.toys.speech import RATE, SILENCE_THRESHOLDS, WORDS
from tests.faults.speech.listening import for_english, static
from tools.search.foreign import override
from tools.search.outcomes import Grade
from tools.search.programs.containers import results_of

MODULES = ("transformers.pipelines.automatic", "transformers.pipelines.pt_utils", "transformers.models.whisper.")
_MARK = "bleue"  # No recording has it.
_FILES = [
    (4, {"the": 0, "sky": 2}),
    (5, {"mer": 1}),
    (33, {"the": 1, "sky": 31}),
    (34, {"shines": 0}),
    (40, {"the": 1, "sky": 20, "shines": 35}),
    (45, {"mer": 3, "the": 21, "sky": 23, "shines": 26}),  # Two chunks overlap on these words.
    (3, {}),
    (0, {}),
]
_FORMS = [
    {},
    {},
    {"key": "raw"},
    {"key": "array", "dtype": "float64"},
    *({"key": "raw", "rate": rate, "dtype": dtype} for rate in (8000, 16050) for dtype in ("float32", "int16")),
    *({"key": "raw", "margins": margins} for margins in ((0.25, 0), (0, 1))),
]
_RETRYING = {**SILENCE_THRESHOLDS, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5}
_DECODING = [
    {},
    {},
    SILENCE_THRESHOLDS,
    SILENCE_THRESHOLDS,
    _RETRYING,
    {"num_beams": 2},
    {"return_dict_in_generate": True},
    {"no_speech_threshold": 0.5},
]


def drawn(draw, _):
    files = [draw(_FILES) for _ in range(draw([1, 1, 2, 3]))]
    is_long = any(seconds > 30 for seconds, _ in files)
    options = {
        "return_timestamps": draw([True, True, "word"] if is_long else [None, True, "word"]),
        "return_language": draw([None, None, True]),
        "chunk_length_s": draw([None, None, None, 30]),
        "batch_size": draw([1, 3]),
    }
    return {
        "model": draw(["whisper", "whisper", "whisper for English"]),
        "checkpoint": draw([{}, {}, {}, {"eos in a list": True}, {"suppress_tokens": [], "prev_sot_token_id": None}]),
        "is_static": draw([False, False, True]),
        "files": files,
        "form": draw(_FORMS),
        "container": draw(["list", "list", "generator", "dataset"]),
        "options": {name: value for name, value in options.items() if value is not None},
        "source": draw(["call", "call", "constructor"]),
        "decoding": draw(_DECODING),
        "override": override(draw, MODULES, ["_forward", "postprocess"]),
    }


@lru_cache(64)
def _samples(seconds, rate, words):
    return speech_toys.recording(seconds, rate, **dict(words))


def _audio(seconds, words, key=None, rate=RATE, dtype="float32", margins=None):
    samples = _samples(seconds, rate, tuple(words.items()))
    samples = (samples * (2**15 if dtype == "int16" else 1)).astype(dtype)
    if key is None:
        return samples
    stride = {"stride": tuple(int(share * len(samples)) for share in margins)} if margins else {}
    return {key: samples, "sampling_rate": rate, **stride}


def _whisper(program):
    model = speech_toys.whisper()
    config, changes = model.generation_config, dict(program["checkpoint"])
    if changes.pop("eos in a list", False):
        config.eos_token_id = [config.eos_token_id]
    vars(config).update(changes)
    model = static(model) if program["is_static"] else model
    return for_english(model) if program["model"] == "whisper for English" else model


def run(program, recorder, foreign):
    options = {**program["options"], "generate_kwargs": {"num_beams": 1, **program["decoding"]}}
    init_params, given = (options, {}) if program["source"] == "constructor" else ({}, options)
    pipe = foreign.adopt(speech_toys.transcriber(foreign.adopt(_whisper(program)), **init_params))
    files = [_audio(*file, **program["form"]) for file in program["files"]]
    recorder.call(lambda: results_of(lambda inputs: pipe(inputs, **given), program["container"], files))


def grade(program, value):
    if len(value) != len(program["files"]):
        return Grade.WRONG
    if program["form"].keys() & {"margins"} or program["form"].get("dtype") == "int16":
        return None
    is_right = all(_is_true(program, result, words) for result, (_, words) in zip(value, program["files"], strict=True))
    # How overlapping chunks are merged is left alone, and the English toy gives all words the window's first stamp.
    is_merged = "chunk_length_s" in program["options"] and any(seconds > 30 for seconds, _ in program["files"])
    is_guessed = program["model"] == "whisper for English" and not any(" um" in result["text"] for result in value)
    is_guessed |= program["model"] == "whisper for English" and "logprob_threshold" not in program["decoding"]
    if not is_right and (is_merged or is_guessed):
        return None
    return Grade.RIGHT if is_right else Grade.WRONG


def _is_true(program, result, words):
    """The toy says "um" where it hears nothing, unless silence is skipped."""
    filler = None if "no_speech_threshold" in program["decoding"] else "um"
    if [word for word, _ in groupby(word for word in result["text"].split() if word != filler)] != list(words):
        return False
    options = program["options"]
    if options.get("return_timestamps") is not True or "chunk_length_s" in options or program["model"] != "whisper":
        return True
    timeline = [line for line in speech_toys.timeline(result) if line[0] in words]
    return timeline == [[word, start, start + 1] for word, start in words.items()]


def respelled(program):
    """With the audio at the model's rate."""
    return {**program, "form": {name: value for name, value in program["form"].items() if name != "rate"}}


def is_determined(program):
    """The oracle knows neither the words' own times nor the language."""
    return False


def edit(tensor):
    holds_tokens = tensor.dtype == torch.long or tensor.dim() == 2  # Beside a silent row, stock's tokens are floats.
    return tensor.masked_fill(tensor < len(WORDS), WORDS.index(_MARK)) if holds_tokens else tensor


def obeyed(program, value):
    is_edited = (program["override"] or [None])[0] == "edits"
    said = {word for result in value for word in result["text"].split()}
    return {"edit"} if is_edited and said == {_MARK} else set()


def text_in(program, value):
    return [result["text"] for result in value]

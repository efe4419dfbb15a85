"""A real Whisper that hears a pure tone as a word, so that the true text, times and language of a recording are known.

Only its logits are made up. Whisper's generate(), its tokenizer and the pipeline run as they are.
"""

import json
import math
import tempfile
from functools import cache, partial, update_wrapper
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
import transformers
from torch import Tensor

from genfix.toys.pipelines import make, seeded_model

RATE = 16000
# Each has a mel band. The model repeats "very" for ever, and says "um", unsure, where it hears nothing.
WORDS = ("the", "sky", "shines", "mer", "bleue", "very", "um")
_FRENCH = ("mer", "bleue")
_TAGS = (
    "endoftext",
    "startoftranscript",
    "en",
    "fr",
    "translate",
    "transcribe",
    "startofprev",
    "nospeech",
    "notimestamps",
)
_ID = {name: index for index, name in enumerate((*WORDS, " ", *_TAGS))}
_END, _FIRST_STAMP, _STEPS_PER_SECOND = _ID["endoftext"], len(_ID), 50
SILENCE_THRESHOLDS = {"temperature": 0.0, "logprob_threshold": -0.2, "no_speech_threshold": 0.5}


def recording(seconds: float, rate: int = RATE, **starts: int) -> Any:
    """Silence, but for each word, which sounds for one second from its start."""
    audio, pitches = (
        torch.zeros(int(seconds * rate)),
        _feature_extractor().mel_filters.argmax(0) * RATE / _feature_extractor().n_fft,
    )
    for word, start in starts.items():
        audio[start * rate : (start + 1) * rate] = (torch.arange(rate) * math.tau * pitches[_ID[word]] / rate).sin() / 2
    return audio.numpy()


def timeline(result: Any) -> list[list[Any]]:
    return [[chunk["text"].strip(), *chunk["timestamp"]] for chunk in result["chunks"]]


def features(*recordings: Any) -> Any:
    whole = (
        {"truncation": False, "padding": "longest"}
        if max(map(len, recordings)) > _feature_extractor().n_samples
        else {}
    )
    return _feature_extractor()(list(recordings), sampling_rate=RATE, return_tensors="pt", **whole).input_features


def transcriber(model: Any = None, **options: Any) -> Any:
    parts = {"tokenizer": tokenizer(), "feature_extractor": _feature_extractor()}
    return make("automatic-speech-recognition", model or whisper(), **parts, **options)


def transcribe(inputs: Any, generate: Any = (), **options: Any) -> Any:
    return transcriber()(inputs, generate_kwargs={"num_beams": 1, **dict(generate)}, **options)


@cache
def _feature_extractor() -> Any:
    return transformers.WhisperFeatureExtractor(feature_size=8)


@cache
def tokenizer() -> Any:
    spelled = {f"<|{name}|>" if name in _TAGS else f"Ġ{name}".strip(): index for name, index in _ID.items()}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "vocab.json").write_text(json.dumps(spelled))
        Path(folder, "merges.txt").write_text("#version: 0.2\n")
        tags = [f"<|{name}|>" for name in _TAGS]
        return transformers.WhisperTokenizer.from_pretrained(
            folder, pad_token=tags[0], additional_special_tokens=tags[1:]
        )


def whisper(encoder_layers: int = 0) -> Any:
    """Before 4.43, the word times of a long file need an encoder layer for each file of the batch."""
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), _END)
    ids["decoder_start_token_id"] = _ID["startoftranscript"]
    sizes = {f"{side}_{name}": 1 for side in ("encoder", "decoder") for name in ("attention_heads", "ffn_dim")}
    sizes |= {
        "vocab_size": _FIRST_STAMP + 1501,
        "num_mel_bins": 8,
        "d_model": 4,
        "encoder_layers": encoder_layers,
        "decoder_layers": 1,
    }
    config = transformers.WhisperConfig(begin_suppress_tokens=None, **sizes, **ids)
    model = seeded_model(transformers.WhisperForConditionalGeneration, config)
    model.generation_config = transformers.GenerationConfig(
        max_length=32,
        is_multilingual=True,
        return_timestamps=False,
        alignment_heads=[[0, 0]],
        lang_to_id={f"<|{name}|>": _ID[name] for name in ("en", "fr")},
        task_to_id={name: _ID[name] for name in ("transcribe", "translate")},
        no_timestamps_token_id=_ID["notimestamps"],
        prev_sot_token_id=_ID["startofprev"],
        **ids,
    )
    hooks = _ScriptedHooks()
    encoder, decoder = model.model.encoder, model.model.decoder
    encoder.conv1.register_forward_pre_hook(hooks.record_frames)
    encoder.register_forward_hook(hooks.encode_loudest_band)
    # Before torch 2.0, a hook sees no keyword arguments.
    decoder.forward = update_wrapper(partial(hooks.record_decoder_inputs, decoder.forward), decoder.forward)
    model.proj_out.register_forward_hook(hooks.replace_logits)
    return model


class _ScriptedHooks:
    """Hooks that make each token follow from the one before it and from the sound."""

    is_timed = False

    def record_frames(self, _: Any, args: Any) -> None:
        self.frames = args[0][..., ::2]

    def encode_loudest_band(self, _: Any, args: Any, output: Any) -> None:
        loudest = self.frames.max(dim=1)
        output[0][..., 0] = torch.where(loudest.values - self.frames.amin(dim=1) > 0.2, loudest.indices, -1) / 8

    def record_decoder_inputs(self, forward: Any, /, **kwargs: Any) -> Any:
        self.tokens, self.bands = kwargs["input_ids"].tolist(), (kwargs["encoder_hidden_states"][..., 0] * 8).round()
        if _ID["startoftranscript"] in self.tokens[0]:
            self.is_timed = _ID["notimestamps"] not in self.tokens[0]
        return forward(**kwargs)

    def replace_logits(self, _: Any, args: Any, logits: Tensor) -> Tensor:
        logits = torch.full_like(logits, -20)
        for row, tokens in enumerate(self.tokens):
            following = _script(self.bands[row], self.is_timed)
            for position, token in enumerate(tokens[-logits.shape[1] :]):
                is_in_the_prompt = _END < token < _FIRST_STAMP and token != _ID["startoftranscript"]
                chosen = following.get(None if is_in_the_prompt else token, _END)
                if chosen in (_ID["um"], _ID["nospeech"]):
                    logits[row, position, [*range(_ID["um"]), _ID["en"]]] = 9.5 if chosen == _ID["um"] else 0
                logits[row, position, chosen] = 10
        return logits


def _script(bands: Tensor, is_timed: bool) -> dict[int | None, int]:
    """The token that follows each. None stands for the prompt."""
    places = {word: (bands == word).nonzero() for word in range(_ID["um"])}
    heard = sorted((int(at.median()) // _STEPS_PER_SECOND, word) for word, at in places.items() if len(at) > 30)
    tokens: list[int] = []
    for second, word in heard or [(0, _ID["um"])]:
        stamp = _FIRST_STAMP + second * _STEPS_PER_SECOND
        tokens += [stamp, word, stamp + _STEPS_PER_SECOND] if is_timed else [word]
    language = ("fr" if WORDS[heard[0][1]] in _FRENCH else "en") if heard else "nospeech"
    return {
        **dict(pairwise(tokens)),
        None: tokens[0],
        _ID["startoftranscript"]: _ID[language],
        _ID["very"]: _ID["very"],
    }


def random_whisper() -> Any:
    """A Whisper with random weights and no hooks, whose beams differ."""
    scripted = whisper()
    model = seeded_model(transformers.WhisperForConditionalGeneration, scripted.config, spread=1.0)
    model.generation_config = scripted.generation_config
    model.generation_config.suppress_tokens = list(range(_END, scripted.config.vocab_size))
    return model

"""The models, prompts and options that the laws are checked on."""

from functools import cache
from typing import NamedTuple

import torch
from hypothesis import strategies as st

from genfix import toys
from genfix.toys import EOS, WORD_COUNT
from tests.support import SCORED, embedded, within

KINDS = ("gpt2", "llama", "t5", "bart")
PADS = (EOS, 0, 3)  # equal to EOS, zero, and an id of its own
NEW_TOKENS = 6
TOKENIZER = toys.tokenizer()
STOP_STRINGS = ["ea", "ee"]
BAD_WORDS = [[9], [5, 6], [0, 7], [1, 7], [EOS, 5, 8], [3, 5, 8], *([word, word] for word in range(10, 24))]


def allowed_tokens(_, __):
    return [EOS, *range(4, WORD_COUNT, 3)]


OPTIONS = {
    "repetition": {"repetition_penalty": 1.6},
    "source repetition": {"encoder_repetition_penalty": 1.6},
    "unigrams": {"no_repeat_ngram_size": 1},
    "bigrams": {"no_repeat_ngram_size": 2},
    "source unigrams": {"encoder_no_repeat_ngram_size": 1},
    "source bigrams": {"encoder_no_repeat_ngram_size": 2},
    "bad words": {"bad_words_ids": BAD_WORDS},
    "bias": {"sequence_bias": {(5, 7): 4.0, (EOS,): 2.0, (0, 8): 3.0, (1, 8): 3.0}},
    "minimum": {"min_new_tokens": 3},
    "decay": {"exponential_decay_length_penalty": (1, 1.4)},
    "suppress": {"suppress_tokens": [6, 11]},
    "prefix": {"prefix_allowed_tokens_fn": allowed_tokens},
    "finite": {"remove_invalid_values": True},
    "renormalize": {"renormalize_logits": True},
    "stop": {"stop_strings": STOP_STRINGS, "tokenizer": TOKENIZER},
    "guidance": {"guidance_scale": 1.8},
}
BEAM_MODES = (
    {"num_beams": 3, "num_return_sequences": 2},
    {"num_beams": 2, "early_stopping": True, "length_penalty": 0.0},
    {"num_beams": 2, "num_return_sequences": 2, "early_stopping": "never", "length_penalty": 2.0},
)
GREEDY = {}
# With top_k=1 a sample does not depend on the random stream, which batch-mates do shift.
CERTAIN_SAMPLING = {"do_sample": True, "top_k": 1, "num_return_sequences": 2}
RANDOM_MODES = (
    {"do_sample": True, "temperature": 0.7, "num_return_sequences": 2},
    {"do_sample": True, "num_beams": 2, "num_return_sequences": 2},
)


@cache
def model_of(kind, pad, seed=0):
    model = toys.random_model(kind, pad=pad, seed=seed)
    if kind != "bart" or within("4.52.0"):  # Before, its causal mask overflows in float64.
        model.double()
    if kind == "llama":  # Its softmax is in fp32, where float64's mask turns a row of padding into NaN.
        model.model.layers[0].self_attn.register_forward_hook(lambda _, __, out: (out[0].nan_to_num(), *out[1:]))

    def favour_eos(_, __, logits):
        logits = logits.clone()
        logits[..., EOS] += logits.std(dim=-1)
        logits[..., 3] -= 50  # No trained model writes its own padding.
        logits[..., 0] -= 50
        return logits

    model.lm_head.register_forward_hook(favour_eos)
    return model


class Row(NamedTuple):
    tokens: list[int]  # the new ones, without filling
    filling: list[int]
    score: float | None
    step_scores: torch.Tensor


class Case(NamedTuple):
    kind: str
    pad: int
    prompts: list[list[int]]
    names: list[str]
    mode: dict
    as_embeddings: bool = False

    @property
    def model(self):
        return model_of(self.kind, self.pad)

    @property
    def options(self):
        options = {key: value for name in self.names for key, value in OPTIONS[name].items()}
        return {"max_new_tokens": NEW_TOKENS, **options, **self.mode}

    def generate(self, **extra):
        inputs = toys.batch(self.model, *self.prompts)
        inputs = embedded(self.model, inputs) if self.as_embeddings else inputs
        return self.model.generate(**inputs, **{**SCORED, **self.options, **extra})

    def rows(self, **extra):
        output = self.generate(**extra)
        start = len(self.context(max(self.prompts, key=len)))
        rows = []
        for number, new in enumerate(output.sequences[:, start:].tolist()):
            context = self.context(self.prompts[number * len(self.prompts) // len(output.sequences)])
            end = next((n for n in range(1, len(new)) if self.ends(context, new[:n])), len(new))
            if "num_beams" in self.mode:
                path, score = output.beam_indices[number], float(output.sequences_scores[number])
            else:
                path, score = [number] * end, None
            steps = torch.stack([output.scores[step][path[step]] for step in range(end)])
            rows.append(Row(new[:end], new[end:], score, steps))
        return rows

    def context(self, prompt):
        """The ids that come before the new tokens."""
        if self.model.config.is_encoder_decoder:
            return [self.model.config.decoder_start_token_id]
        return [] if self.as_embeddings else prompt

    def ends(self, context, new):
        if new[-1] == EOS or "stop" not in self.names:
            return new[-1] == EOS
        before, text = (TOKENIZER.decode([5, *context, *part]) for part in (new[:-1], new))
        return any(stop in text[len(before) - len(stop) + 1 :] for stop in STOP_STRINGS)


def applicable(kind, mode, as_embeddings):
    names = list(OPTIONS)
    if kind in ("t5", "bart") or as_embeddings:
        names.remove("guidance")
    if as_embeddings:  # With no ids, there is no source.
        names = [name for name in names if not name.startswith("source")]
    if not within("4.50.0" if "num_beams" in mode else "4.43.0"):  # not covered
        names.remove("stop")
    return names


@st.composite
def cases(draw, kind, modes, prompts=(2, 3), embeddings=True):
    mode = draw(st.sampled_from(modes))
    as_embeddings = embeddings and (kind != "bart" or within("4.41.0")) and draw(st.integers(0, 3)) == 3
    names = draw(st.lists(st.sampled_from(applicable(kind, mode, as_embeddings)), min_size=1, max_size=2, unique=True))
    prompt = st.lists(st.integers(5, 12), min_size=1, max_size=6)
    batch = draw(st.lists(prompt, min_size=prompts[0], max_size=prompts[1]))
    return Case(kind, draw(st.sampled_from(PADS)), batch, names, mode, as_embeddings)

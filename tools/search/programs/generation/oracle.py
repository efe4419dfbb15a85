"""Checks what `generate()` returned against each row alone, by whole forward passes with no cache and no padding."""

import math
from contextlib import suppress
from functools import lru_cache, partial

import torch

from genfix import toys
from genfix.toys.multimodal import PaliGemma
from genfix.toys.multimodal_calls import encoded
from tests.support import within
from tools.search.models.inputs import as_text, family_of
from tools.search.models.toys import adapted, toy, toy_of
from tools.search.outcomes import Grade
from tools.search.programs.generation.beams import keeps_the_best, last_leader
from tools.search.programs.generation.running import allowed_tokens

_TOLERANCE, _ROUNDING = 1e-3, 3e-5
MODES_WITH_NO_ORACLE = {"num_beam_groups", "force_words_ids", "penalty_alpha", "dola_layers"}


def grade(program, value):
    if value["options"].keys() & MODES_WITH_NO_ORACLE:
        return None
    has_embeddings = program["form"] == "both" or hasattr(_model(program), "qformer")  # BLIP makes them.
    if has_embeddings and "encoder_repetition_penalty" in value["options"]:
        # Beside embeddings, the ids may be penalised or not.
        unpenalised = {**value, "options": {**value["options"], "encoder_repetition_penalty": 1}}
        grades = [_grade(program, reading) for reading in (value, unpenalised)]
        return None if None in grades else max(grades)
    return _grade(program, value)


def _grade(program, value):
    try:
        if (alone := _Check(program, value, _by_one_pass)).holds():
            return Grade.RIGHT
        for_negatives = (_by_the_plain_loop, _by_one_pass)[: 1 + ("guidance_scale" in value["options"])]
        if any(_Check(program, value, _by_the_plain_loop, along).holds() for along in for_negatives):
            return Grade.AS_THE_PLAIN_LOOP
        return Grade.WRONG if alone.agrees_with(_by_the_plain_loop) else Grade.UNLIKE_THE_PLAIN_LOOP
    except _NoAnswer:
        with suppress(_NoAnswer):  # Some models take a prompt only through their own generate().
            holds = _Check(program, value, _by_the_plain_loop).holds()
            return Grade.AS_THE_PLAIN_LOOP if holds else Grade.UNLIKE_THE_PLAIN_LOOP
        return None


@torch.no_grad()
def is_exact(program, value):
    """Whether the scores are right but for rounding. A fault can stay within the usual tolerance for a step or two."""
    with suppress(_NoAnswer):
        check = _Check(program, value, _by_one_pass, tolerance=_ROUNDING)
        return check.holds() and check.leaders_hold()
    return False


class _NoAnswer(Exception):
    """The model cannot read that row alone."""


def _model(program, adapter=None):
    return _kept_model(program["model"], adapter, **program.get("loading", {}))


@lru_cache(16)
def _kept_model(name, adapter, **loading):
    return adapted(toy(name, **loading), adapter)


def _adapter(program, is_negative):
    """The negative prompt goes to the model beneath PEFT's, which has LoRA's layers and no soft prompt."""
    return None if is_negative and program["adapter"] != "lora" else program["adapter"]


def _by_one_pass(program, row, written, *, is_negative=False, keeps_padding=False):
    model = _model(program, _adapter(program, is_negative))
    row = [position for position in row if position[0] or keeps_padding]
    if model.config.is_encoder_decoder:
        inputs = encoded(family_of(program), [row]) | {"decoder_input_ids": torch.tensor([[1, *written[:-1]]])}
    else:
        inputs = encoded(family_of(program), [row + as_text(written[:-1])])
        inputs["attention_mask"].fill_(1)
        # With text alone too, only PaliGemma's prompt attends both ways, and not its answer.
        family = PaliGemma() if model.config.model_type == "paligemma" else family_of(program)
        inputs = family.for_the_oracle(inputs, len(written) - 1)
    for part in (model, model.base_model):
        if vars(part).get("rope_deltas") is not None:
            part.rope_deltas = None
    try:
        return model(**inputs, use_cache=False).logits[0, -len(written) :]
    except Exception as error:
        raise _NoAnswer from error


def _by_the_plain_loop(program, row, written, *, is_negative=False):
    """Stock's greedy loop with no option, made to write these tokens. It keeps the row's padding."""
    # On one release, the loop loses the mask of a padded source.
    if _model(program).config.is_encoder_decoder and not all(token for token, _ in row):
        return _by_one_pass(program, row, written, keeps_padding=True)
    model, steps = adapted(toy_of(program), _adapter(program, is_negative)), []

    def dictate(_, scores):
        steps.append(scores[0].clone())
        return torch.full_like(scores, -math.inf).index_fill_(1, torch.tensor([written[len(steps) - 1]]), 0)

    try:
        model.generate(**encoded(family_of(program), [row]), max_new_tokens=len(written), logits_processor=[dictate])
    except Exception as error:
        raise _NoAnswer from error
    return torch.stack(steps)


def _as_a_source(program, row, written, **_):
    """Guidance gives an encoder-decoder the negative prompt as its source. That is defined for the first step alone."""
    tokens = torch.tensor([[token for token, _ in row]])
    if len(written) == 1 and tokens.all():
        with suppress(Exception):
            return _model(program)(tokens).logits[0, -1:]
    raise _NoAnswer


class _Check:
    def __init__(self, program, value, logits_along, for_negatives=None, tolerance=_TOLERANCE):
        self._tolerance = tolerance
        self._program, self._value, self._options = program, value, value["options"]
        self._logits_along, self._for_negatives = logits_along, for_negatives or logits_along
        self._eos = torch.tensor(self._options.get("eos_token_id", [])).flatten().long().tolist()
        self._ends = [*self._eos, *map(toys.token, self._options.get("stop_strings", ()))]
        self._most = min(self._options["max_new_tokens"], self._options.get("stop_at", math.inf))
        if "max_time" in self._options:  # The first pass is the last, and keeps the drafts that it has accepted.
            has_drafts = self._options.keys() & {"assistant_model", "prompt_lookup_num_tokens"}
            written = value["sequences"].shape[1] - value["written_after"].shape[1]
            self._most = min(self._most, written if has_drafts else 1)

    def holds(self):
        value = self._value
        each, start = self._options.get("num_return_sequences", 1), value["written_after"].shape[1]
        if len(value["sequences"]) != each * len(value["rows"]):
            return False
        if not torch.equal(value["sequences"][::each, :start], value["written_after"]):
            return False
        rows = value["sequences"][:, start:].tolist()
        if value["streamed"] not in (None, rows[0]):
            return False
        lengths = [self._length(row) for row in rows]
        if "num_beams" in self._options and not within("4.50.0"):  # The old scorer closes a stopped beam with EOS.
            rows = [
                row[:n] + row[n + (row[n : n + 1] == self._eos[:1]) :] for row, n in zip(rows, lengths, strict=True)
            ]
        is_as_wide = "num_beams" in self._options or max(lengths) == len(rows[0])
        has_right_rows = is_as_wide and all(
            0 < length <= len(row)
            and not any(row[length:])
            and min(row) >= 0
            and self._row_holds(number, number // each, row[:length])
            for number, (row, length) in enumerate(zip(rows, lengths, strict=True))
        )
        return has_right_rows and self._beams_hold([row[:length] for row, length in zip(rows, lengths, strict=True)])

    def _beams_hold(self, texts):
        value, options = self._value, self._options
        if "scores" not in value:
            return True
        if ("beam_indices" in value) != ("num_beams" in options):
            return False
        if "num_beams" not in options:
            return True
        if bool(value["draws"]) != bool(options.get("do_sample")):
            return False
        each = options.get("num_return_sequences", 1)
        endings = [self._is_finished]
        if not within("4.50.0"):  # The old scorer leaves out the texts at the limit, if the others end the search.
            endings.append(lambda text: text[-1] in self._ends)
        return all(
            any(
                keeps_the_best(value, index, texts[index * each :][:each], ending, len(self._eos)) for ending in endings
            )
            for index in range(len(value["rows"]))
        )

    def _is_finished(self, text):
        return text[-1] in self._ends or len(text) == self._most

    def leaders_hold(self):
        """The scores of a beam that is not returned decide when the search ends, and so what it costs."""
        has_beams = "scores" in self._value and "num_beams" in self._options
        return not has_beams or all(map(self._leader_holds, range(len(self._value["rows"]))))

    def _leader_holds(self, index):
        if not (leader := last_leader(self._value, index, self._is_finished, len(self._eos))):
            return True
        try:
            right = self._scores(index, [*leader, leader[-1]])[-1]  # The last token is never read.
        except _NoAnswer:
            return True
        seen = self._value["scores"][len(leader)][index * self._options["num_beams"]].float()
        return torch.allclose(seen.log_softmax(0), right.log_softmax(0), atol=self._tolerance, rtol=0, equal_nan=True)

    def agrees_with(self, logits_along):
        written = [9, 13, 17, 21, 25, 29, 6, 10][: self._options["max_new_tokens"]]
        rows = [*self._value["rows"], *map(as_text, self._options.get("negative", ()))]
        pairs = ([along(self._program, row, written) for along in (self._logits_along, logits_along)] for row in rows)
        return all(torch.allclose(one.float(), other.float(), atol=_TOLERANCE, rtol=0) for one, other in pairs)

    def _length(self, row):
        return next((place + 1 for place, token in enumerate(row[: self._most]) if token in self._ends), self._most)

    def _row_holds(self, number, index, written):
        value, options = self._value, self._options
        right = self._scores(index, written)
        if "num_beams" in options and written[-1] in self._eos and not within("4.50.0"):
            # The old beam scorer writes the first EOS in place of the one that was chosen.
            written = [*written[:-1], self._eos[int(right[-1, self._eos].argmax())]]
        if not right[range(len(written)), written].isfinite().all():
            return False
        if not options.get("do_sample") and "num_beams" not in options:
            if (right.amax(-1) - right[range(len(written)), written] > _TOLERANCE).any():
                return False
        elif "scores" not in value:
            raise _NoAnswer
        if "scores" not in value:
            return True
        origins = value["beam_indices"][number].tolist() if "beam_indices" in value else [number] * len(written)
        if len(value["scores"]) < len(written) or len(origins) < len(written):
            return False
        seen = torch.stack([value["scores"][step][origins[step]] for step in range(len(written))]).float()
        return torch.allclose(seen.log_softmax(-1), right.log_softmax(-1), atol=self._tolerance, rtol=0)

    def _scores(self, index, written):
        """What the options make of each step's logits."""
        options, row = self._options, self._value["rows"][index]
        scores = self._logits_along(self._program, row, written).float().clone()
        if not scores.isfinite().all():
            raise _NoAnswer
        prompt = [token for token in self._value["written_after"][index].tolist() if token]
        is_encoded = _model(self._program).config.is_encoder_decoder
        if "num_beams" in options or "guidance_scale" in options:
            scores = scores.log_softmax(-1)
        if "guidance_scale" in options:
            negatives = options.get("negative") or [self._value["written_after"][index, -1:].tolist()]
            negative = negatives[index % len(negatives)]
            # The default is the prompt's last token, which is read even if it is padding.
            along = self._for_negatives if any(negative) else partial(_by_one_pass, keeps_padding=True)
            along = _as_a_source if is_encoded else along
            unwanted = along(self._program, as_text(negative), written, is_negative=True)
            scores = torch.lerp(unwanted.float().log_softmax(-1), scores, options["guidance_scale"])
        source = [token for token, _ in row if token] if is_encoded else prompt
        for step, step_scores in enumerate(scores):
            self._process(step_scores, index, source, prompt + written[:step], step)
        return scores

    def _process(self, scores, index, source, text, step):
        options = self._options
        penalties = (
            (1 / options.get("encoder_repetition_penalty", 1), source),
            (options.get("repetition_penalty", 1), text),
        )
        for penalty, tokens in penalties:
            seen = sorted(set(tokens) & set(range(len(scores))))
            scores[seen] = torch.where(scores[seen] < 0, scores[seen] * penalty, scores[seen] / penalty)
        banned = [word for word in options.get("bad_words_ids", ()) if len(word) > 1 or word[0] not in self._eos]
        if size := options.get("no_repeat_ngram_size"):
            banned += [text[place : place + size] for place in range(len(text) - size + 1)]
        for *before, last in banned:
            if last < len(scores) and (not before or text[-len(before) :] == before):
                scores[last] = -math.inf
        if step < options.get("min_new_tokens", 0):
            scores[self._eos] = -math.inf
        if modulus := options.get("allowed"):
            scores[sorted(set(range(len(scores))) - set(allowed_tokens(modulus, index)))] = -math.inf
        start, factor = options.get("exponential_decay_length_penalty", (math.inf, 1))
        if step > start:
            scores[self._eos] += scores[self._eos].abs().nan_to_num(posinf=0) * (factor ** (step - start) - 1)

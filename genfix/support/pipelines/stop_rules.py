"""Turns a stop sequence into options of generate() that do, in each decoding mode, all that an EOS does."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.beams import uses_beam_scorer
from genfix.support.pipelines.options import generation_option
from genfix.support.pipelines.stop_matcher import StopMatcher, Vocabulary

_ASSISTANTS = ("prompt_lookup_num_tokens", "assistant_model", "assistant_early_exit")


class StopRules:
    """The stop of one call. `encoded` maps each stop string to its token ids."""

    def __init__(self, pipeline: Any, encoded: dict[str, list[int]], options: dict[str, Any], prompts: Tensor) -> None:
        option, tokenizer = partial(generation_option, pipeline, options), pipeline.tokenizer
        spellings = {string: _spellings(tokenizer, string, ids) for string, ids in encoded.items()}
        self._matcher = StopMatcher(tokenizer, sum(spellings.values(), ()), prompts.device)
        self._prompt_length = 1 if pipeline.model.config.is_encoder_decoder else max(prompts.shape[1], 1)
        self._shortest = _shortest(option, self._prompt_length, options.get("prefix_length", 0))

        eos = [] if option("eos_token_id") is None else torch.as_tensor(option("eos_token_id")).flatten().tolist()
        # Decoding skips all of these, so any can fill a row.
        special = (getattr(tokenizer, f"{name}_token_id", None) for name in ("pad", "eos", "unk", "bos"))
        filler = next((i for i in (option("pad_token_id"), *eos, *special) if i is not None and i >= 0), None)
        self._has_old_beams = uses_beam_scorer(pipeline.model, option)
        # A stop that fits in one token becomes the EOS, as in stock. The real EOS is then checked by this criterion.
        self._stand_in_eos = _token_holding(tokenizer, encoded, spellings)
        if self._stand_in_eos is None and not eos and self._has_old_beams:
            self._stand_in_eos = filler
        self._displaced_eos = [] if self._stand_in_eos is None else [i for i in eos if i != self._stand_in_eos]
        self._ender = next(iter(eos), None) if self._stand_in_eos is None else self._stand_in_eos
        self._filler = self._ender if filler is None else filler

        self._is_assisted = any(option(name) is not None for name in _ASSISTANTS)
        has_beams, is_own_eos = (option("num_beams") or 1) > 1, bool(eos) and self._stand_in_eos is None
        self._leaves_a_tail = self._is_assisted or self._ender is None or (has_beams and not is_own_eos)

    def added_to(self, options: dict[str, Any]) -> dict[str, Any]:
        from transformers import LogitsProcessorList, StoppingCriteriaList

        options = dict(options)
        if self._stand_in_eos is not None:
            options |= {"eos_token_id": self._stand_in_eos, "pad_token_id": self._filler}
        processors = [self.bar_early_eos] if self._displaced_eos and self._shortest > self._prompt_length else []
        if self._has_old_beams and self._ender is not None:
            processors.append(self.end_after_stop)
        else:
            options["stopping_criteria"] = StoppingCriteriaList([*(options.get("stopping_criteria") or ()), self])
        if processors:
            options["logits_processor"] = LogitsProcessorList([*(options.get("logits_processor") or ()), *processors])
        return options

    def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Tensor:
        """Whether each row has just stopped."""
        if input_ids.shape[1] <= self._shortest:
            return input_ids.new_zeros(len(input_ids), dtype=torch.bool)
        stopped = self._matcher(input_ids, scores)
        for eos in self._displaced_eos:
            stopped = stopped | (input_ids[:, -1] == eos)
        return stopped

    def bar_early_eos(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if input_ids.shape[1] >= self._shortest:
            return scores
        scores = scores.clone()
        for eos in self._displaced_eos:
            scores[:, eos : eos + 1] = -math.inf
        return scores

    def end_after_stop(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """The old beam scorer finishes a beam only at EOS, so EOS must follow the stop."""
        only_eos = torch.full_like(scores[:1], -math.inf)
        only_eos[:, self._ender] = 0
        return torch.where(self(input_ids, None).to(scores.device)[:, None], only_eos, scores)

    def trimmed(self, sequences: Tensor) -> Tensor:
        """Pads what follows the stop, in modes that cannot end one row. The shape is [input, candidate, position]."""
        rows = sequences.flatten(0, 1)
        if not self._leaves_a_tail or rows.shape[1] <= self._prompt_length + 1:
            return sequences
        stops = torch.stack([self(rows[:, :length], None) for length in range(self._prompt_length, rows.shape[1])], 1)
        is_tail = torch.nn.functional.pad(stops.cumsum(dim=1) > 0, (self._prompt_length, 0))
        if self._filler is None:  # As on stock, a row's last token is repeated.
            rows = torch.where(is_tail, rows.gather(1, (~is_tail).sum(dim=1, keepdim=True) - 1), rows)
        else:
            rows = rows.masked_fill(is_tail, self._filler)
        width = int((~is_tail).sum(dim=1).max()) if self._is_assisted or self._filler is None else rows.shape[1]
        return rows[:, :width].reshape(*sequences.shape[:2], width)


def _spellings(tokenizer: Any, string: str, ids: Sequence[int]) -> tuple[str, ...]:
    """The string, and also its normalised form if the tokenizer changes it, because the model can write only that."""
    spelled = b"".join(map(Vocabulary.of(tokenizer).bytes_of, ids)).decode(errors="replace")
    unknown = getattr(tokenizer, "unk_token_id", None)
    if string in spelled or not spelled.strip() or unknown in ids or "<unk>" in spelled:
        return (string,)
    return string, spelled if string[0].isspace() else spelled.lstrip(" ")


def _token_holding(tokenizer: Any, encoded: dict[str, list[int]], spellings: dict[str, tuple[str, ...]]) -> int | None:
    if len(encoded) != 1:  # Stock takes no list.
        return None
    ((string, ids),) = encoded.items()
    bytes_of = Vocabulary.of(tokenizer).bytes_of
    return next((index for index in ids if spellings[string][-1].encode() in bytes_of(index)), None)


def _shortest(option: Any, prompt_length: int, prefix_length: int) -> int:
    """The length that a row must pass before it may stop."""
    if option("min_new_tokens") is not None:
        return prompt_length + int(option("min_new_tokens"))
    return max(prompt_length, option("min_length") + prefix_length if option("min_length") else 0)

"""Repetition penalties, n-gram bans and sequence biases read padding as if it were text.

With pad = EOS, a padded row then cannot stop, or stops at once. Upstream's fix in 5.23.0 covers
`repetition_penalty` alone, and exempts generated tokens when the prompt is `inputs_embeds`.
A batch without padding keeps stock's processors, untouched.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.patches.padding import padding_first
from genfix.patches.processors.built import built_by_stock
from genfix.patches.views import StandIn, Stock

_NO_TOKEN = -1


class PromptPadding:
    """Where each input's prompt is padded. The rows that it is applied to may be several for each input."""

    def __init__(self, attention_mask: Tensor) -> None:
        is_text = attention_mask != 0
        order = padding_first(is_text)
        self.width = is_text.shape[1]
        self.is_padding = ~is_text.gather(1, order)[:, None]
        self._order = None if torch.equal(self.is_padding[:, 0], ~is_text) else order[:, None]

    def by_input(self, rows: Tensor) -> Tensor:
        return torch.unflatten(rows, 0, (self.is_padding.shape[0], -1))

    def left_padded(self, input_ids: Tensor) -> Tensor:
        """The ids as [input, row, position], with any gap in the prompt moved to its start."""
        ids = self.by_input(input_ids)
        if self._order is None:
            return ids
        prompt = ids.gather(2, self._order.expand(-1, ids.shape[1], -1))
        return torch.cat([prompt, ids[..., self.width :]], dim=2)

    def overwritten(self, input_ids: Tensor, filler: int | None) -> Tensor:
        """The ids with `filler`, or else each row's last token, in place of padding."""
        ids = self.left_padded(input_ids)
        prompt = torch.where(self.is_padding, ids[..., -1:] if filler is None else filler, ids[..., : self.width])
        return torch.cat([prompt, ids[..., self.width :]], dim=2).flatten(0, 1)


class _BlindToPadding(StandIn):
    def __init__(self, processor: Any, padding: PromptPadding, filler: int | None = None) -> None:
        super().__init__(processor)
        self._padding = padding
        self._filler = filler

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        if input_ids.shape[1] < self._padding.width:  # an assistant with a tokenizer of its own
            return self._real(input_ids, scores)
        return self._process(input_ids, scores)

    def _process(self, input_ids: Tensor, scores: Tensor) -> Any:
        return self._real(self._padding.overwritten(input_ids, self._filler), scores)


class _NGramBan(_BlindToPadding):
    """Bans each token that followed, in the text, the tokens that the row now ends with.

    No filler can serve here, as stock uses the ids as indices into the scores.
    """

    def _process(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        size = self._real.ngram_size
        starts = input_ids.shape[1] - size + 1
        if starts <= 0:
            return scores
        ids = self._padding.left_padded(input_ids)
        rows, vocabulary = scores.shape
        followers = ids[..., size - 1 :]
        repeats = followers < vocabulary
        repeats[..., : self._padding.width] &= ~self._padding.is_padding[..., :starts]
        for offset in range(size - 1):
            repeats &= ids[..., offset : offset + starts] == ids[..., starts + offset, None]

        # One spare cell takes the writes of all other positions, so that no shape depends on the data.
        spare = rows * vocabulary
        row_starts = self._padding.by_input(torch.arange(0, spare, vocabulary, device=ids.device))[..., None]
        cells = scores.new_empty(spare + 1)
        cells[:spare].view(rows, vocabulary).copy_(scores)
        cells.index_fill_(0, torch.where(repeats, followers + row_starts, spare).flatten(), -math.inf)
        return cells[:spare].view(rows, vocabulary)


def build_processors(stock: Stock, self: Any, **call: Any) -> Any:
    # An assistant is handed the main model's processors, and stock goes by their types to drop its own twins.
    handed_down = {id(p._real): p for p in call.get("logits_processor") or () if isinstance(p, _BlindToPadding)}
    if handed_down:
        call["logits_processor"] = [p._real if isinstance(p, _BlindToPadding) else p for p in call["logits_processor"]]
    processors = stock(self, **call)
    sources, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    if not processors or not isinstance(sources, Tensor):
        return processors

    def mask_over(key: str, width: int | None) -> Tensor | None:
        return _mask_if_padded(model_kwargs.get(key), sources.shape[0], width)

    prompt_key = "decoder_attention_mask" if self.config.is_encoder_decoder else "attention_mask"
    for position, kind, processor in built_by_stock(processors, call.get("logits_processor")):
        if kind in _SOURCE_READERS and (mask := mask_over("attention_mask", sources.shape[-1])) is not None:
            _SOURCE_READERS[kind](processor, sources, mask.to(sources.device))
        if kind in _PROMPT_READERS:
            if isinstance(getattr(processor, "prompt_ignore_length", None), Tensor):
                processor.prompt_ignore_length = None  # upstream's fix, which this one replaces
            if (mask := mask_over(prompt_key, call.get("input_ids_seq_length"))) is not None:
                stand_in, filler = _PROMPT_READERS[kind]
                processors[position] = stand_in(processor, PromptPadding(mask.to(sources.device)), filler)
    if handed_down:
        processors[:] = [handed_down.get(id(processor), processor) for processor in processors]
    return processors


def _mask_if_padded(mask: Any, inputs: int, width: int | None) -> Tensor | None:
    """One row for each input, over the last `width` positions; earlier ones are embeddings or cached."""
    if not width or not isinstance(mask, Tensor) or mask.dim() != 2 or mask.shape[1] < width or len(mask) % inputs:
        return None
    is_text = mask[:: len(mask) // inputs, -width:] != 0  # From 4.57 the mask comes expanded for the beams.
    return None if is_text.all() else is_text


def _unpad_penalized_source(processor: Any, sources: Tensor, mask: Tensor) -> None:
    processor.encoder_input_ids = PromptPadding(mask).overwritten(sources, None)


def _unpad_banned_source(processor: Any, sources: Tensor, mask: Tensor) -> None:
    processor.generated_ngrams = [
        type(processor)(processor.ngram_size, source[is_text][None]).generated_ngrams[0]
        for source, is_text in zip(sources, mask, strict=True)
    ]


_SOURCE_READERS = {
    "EncoderRepetitionPenaltyLogitsProcessor": _unpad_penalized_source,
    "EncoderNoRepeatNGramLogitsProcessor": _unpad_banned_source,
}
# A penalty applies once however often a token occurs, so a real token can stand for padding there.
_PROMPT_READERS: dict[str, tuple[type[_BlindToPadding], int | None]] = {
    "RepetitionPenaltyLogitsProcessor": (_BlindToPadding, None),
    "NoRepeatNGramLogitsProcessor": (_NGramBan, None),
    "EncoderNoRepeatNGramLogitsProcessor": (_BlindToPadding, _NO_TOKEN),
    "SequenceBiasLogitsProcessor": (_BlindToPadding, _NO_TOKEN),
    "NoBadWordsLogitsProcessor": (_BlindToPadding, _NO_TOKEN),
}

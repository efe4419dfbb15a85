"""The processors for repetition penalties, n-gram bans and sequence biases read padding in `input_ids` as text.

If the pad token is EOS, a padded row then cannot stop, or stops at once. The patch records the padding on each
processor that `_get_logits_processor` builds, and hides it at each step. Upstream's fix in 5.23 covers only
`repetition_penalty`, and wrongly exempts generated tokens after an `inputs_embeds` prompt.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.faults.logits_processors.penalty_padding.prompt_padding import PromptPadding, note_padding, padding_of
from genfix.support.default_processors import default_processors, rows_per_input
from genfix.support.hits import hit
from genfix.support.ownership import Stock, has_no_foreign_wrapper

_NO_TOKEN = -1
_PROMPT_READERS = (
    "RepetitionPenaltyLogitsProcessor",
    "NoRepeatNGramLogitsProcessor",
    "EncoderNoRepeatNGramLogitsProcessor",
    "SequenceBiasLogitsProcessor",
    "NoBadWordsLogitsProcessor",
)


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    sources, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    if not processors or not isinstance(sources, Tensor):
        return processors

    def mask_over(key: str, width: int | None) -> Tensor | None:
        mask = _mask_if_padded(model_kwargs.get(key), len(sources), rows_per_input(call["generation_config"]), width)
        return None if mask is None else mask.to(sources.device)

    prompt_key = "decoder_attention_mask" if self.config.is_encoder_decoder else "attention_mask"
    for kind, processor in default_processors(processors, call.get("logits_processor")):
        if kind in _SOURCE_READERS and (mask := mask_over("attention_mask", sources.shape[-1])) is not None:
            hit(__name__)
            _SOURCE_READERS[kind](processor, sources, mask)
        if kind in _PROMPT_READERS:
            if isinstance(getattr(processor, "prompt_ignore_length", None), Tensor):
                hit(__name__)
                processor.prompt_ignore_length = None  # This patch replaces upstream's fix.
            if (mask := mask_over(prompt_key, call.get("input_ids_seq_length"))) is not None:
                hit(__name__)
                note_padding(processor, PromptPadding.of(mask), _padding_token(self, call, mask))
                if (
                    kind == "NoRepeatNGramLogitsProcessor"
                    and (eos := call["generation_config"].eos_token_id) is not None
                ):
                    processor._eos_ids = torch.as_tensor(eos, device=sources.device).flatten()
    return processors


def penalize_repeats(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    # A penalty applies once however often a token occurs, so a real token can stand for padding.
    padding = padding_of(self, input_ids)
    return stock(self, input_ids if padding is None else padding.overwritten(input_ids, None), scores)


def match_prefixes(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    padding = padding_of(self, input_ids)
    return stock(self, input_ids if padding is None else padding.overwritten(input_ids, _NO_TOKEN), scores)


def ban_ngrams(stock: Stock, self: Any, input_ids: Tensor, scores: Tensor) -> Any:
    padding = padding_of(self, input_ids)
    if padding is None:
        return stock(self, input_ids, scores)
    if (eos := getattr(self, "_eos_ids", None)) is not None:
        # A row that has ended writes padding, which stock matches with the prompt's. Those scores decide nothing.
        has_ended = (input_ids[:, padding.width :, None] == eos.to(input_ids.device)).flatten(1).any(dim=1)
        padding = padding._replace(is_padding=padding.is_padding & ~padding.by_input(has_ended)[..., None])
    if has_no_foreign_wrapper(stock):
        return without_repeats(self.ngram_size, padding, input_ids, scores)
    # Stock uses the ids as indices into the scores, so the filler needs a column of its own.
    widened = torch.nn.functional.pad(scores, (0, 1))
    return stock(self, padding.overwritten(input_ids, scores.shape[1]), widened)[:, :-1].contiguous()


def without_repeats(size: int, padding: PromptPadding, input_ids: Tensor, scores: Tensor) -> Tensor:
    """Bans each token that followed, in the text, the tokens that the row now ends with. It copies the scores once."""
    starts = input_ids.shape[1] - size + 1
    if starts <= 0:
        return scores
    ids = padding.left_padded(input_ids)
    rows, vocabulary = scores.shape
    followers = ids[..., size - 1 :]
    repeats = followers < vocabulary
    repeats[..., : padding.width] &= ~padding.is_padding[..., :starts]
    for offset in range(size - 1):
        repeats &= ids[..., offset : offset + starts] == ids[..., starts + offset, None]

    # One spare cell takes the writes of all other positions, so that no shape depends on the data.
    spare = rows * vocabulary
    row_starts = padding.by_input(torch.arange(0, spare, vocabulary, device=ids.device))[..., None]
    cells = scores.new_empty(spare + 1)
    cells[:spare].view(rows, vocabulary).copy_(scores)
    cells.index_fill_(0, torch.where(repeats, followers + row_starts, spare).flatten().to(scores.device), -math.inf)
    return cells[:spare].view(rows, vocabulary)


def _mask_if_padded(mask: Any, inputs: int, expansion: int, width: int | None) -> Tensor | None:
    """One row for each input, over the last `width` positions; earlier ones are embeddings or cached."""
    if not width or not isinstance(mask, Tensor) or mask.dim() != 2 or mask.shape[1] < width:
        return None
    if len(mask) not in (inputs, inputs * expansion):  # From 4.57 the mask comes expanded for the beams.
        return None
    is_text = mask[:: len(mask) // inputs, -width:] != 0
    return None if is_text.all() else is_text


def _padding_token(model: Any, call: dict[str, Any], is_text: Tensor) -> int | None:
    """The pad token, if the prompts are ids and have it at each padded position."""
    prompts, token = call["encoder_input_ids"], call["generation_config"].pad_token_id
    if model.config.is_encoder_decoder or prompts.shape != is_text.shape or not isinstance(token, int):
        return None
    return token if (is_text | (prompts == token)).all() else None


def _unpad_penalized_source(processor: Any, sources: Tensor, mask: Tensor) -> None:
    processor.encoder_input_ids = PromptPadding.of(mask).overwritten(sources, None)


def _unpad_banned_source(processor: Any, sources: Tensor, mask: Tensor) -> None:
    processor.generated_ngrams = [
        type(processor)(processor.ngram_size, source[is_text][None]).generated_ngrams[0]
        for source, is_text in zip(sources, mask, strict=True)
    ]


_SOURCE_READERS = {
    "EncoderRepetitionPenaltyLogitsProcessor": _unpad_penalized_source,
    "EncoderNoRepeatNGramLogitsProcessor": _unpad_banned_source,
}

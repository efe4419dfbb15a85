"""`heal_tokens` computes with special token ids that may be None, and looks tokens up by their decoded text.

Where it raises, the patch heals the prompts itself. Supplying the missing ids would not be enough: stock encodes the
prompts again without their special tokens, so a chat would lose its markup and no longer fit its attention mask.
"""

from itertools import dropwhile
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.token_bytes import TokenBytes

_OWN_TOKEN_BIAS = 1.0


def heal_tokens(stock: Stock, self: Any, input_ids: Tensor, tokenizer: Any = None) -> Any:
    try:
        return stock(self, input_ids, tokenizer)
    except (AttributeError, KeyError, TypeError, ValueError):
        if not hasattr(tokenizer, "get_vocab"):  # The caller is at fault.
            raise
        hit(__name__)
        if self.config.is_encoder_decoder:
            raise ValueError("token_healing cannot be used with an encoder-decoder model") from None
    return _healed(self, input_ids, tokenizer)


@torch.no_grad()
def _healed(model: Any, input_ids: Tensor, tokenizer: Any) -> Tensor:
    added = getattr(tokenizer, "added_tokens_decoder", {})
    special = {*tokenizer.all_special_ids, *(index for index, token in added.items() if token.special)}
    texts = {index: text for index, text in TokenBytes(tokenizer).vocabulary().items() if index not in special}
    healed = input_ids.clone()
    # Newer releases let the ids stay on the CPU. The hooks of a dispatched model move them themselves.
    device = input_ids.device if hasattr(model, "_hf_hook") else model.device
    for row, prompt in enumerate(input_ids.tolist()):
        if not prompt or not texts.get(prompt[-1]):
            continue
        extensions = sorted(index for index, text in texts.items() if text.startswith(texts[prompt[-1]]))
        if len(extensions) > 1 and (context := _context(model, tokenizer, prompt)):
            logits = model(input_ids=torch.tensor([context], device=device)).logits[0, -1].float()
            choices = torch.tensor([index for index in extensions if index < len(logits)], device=logits.device)
            healed[row, -1] = int(choices[(logits[choices] + (choices == prompt[-1]) * _OWN_TOKEN_BIAS).argmax()])
    return healed


def _context(model: Any, tokenizer: Any, prompt: list[int]) -> list[int]:
    """The prompt before its last token. Stock passes no attention mask, so padding is recognised by its id."""
    padding = {tokenizer.pad_token_id, model.generation_config.pad_token_id} - {None} or {tokenizer.eos_token_id}
    text = list(dropwhile(padding.__contains__, prompt[:-1]))
    return text or ([] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id])

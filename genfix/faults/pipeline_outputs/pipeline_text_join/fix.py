"""`TextGenerationPipeline.postprocess` cuts the new text at the prompt's length, or from 5.9 decodes it alone.

Cutting loses a character when clean-up shortens the prompt's end. Decoding alone loses the space that a SentencePiece
tokenizer drops at the start of a text: "The sky isblue".
"""

import inspect
from functools import lru_cache, partial
from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock

_CONTEXT_TOKENS = 8
_SPACE_MARKS = ("▁", "Ġ")  # SentencePiece and byte-level vocabularies write a space as one of these.


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **call: Any) -> Any:
    records = stock(self, model_outputs, **call)
    return_type = getattr(call.get("return_type"), "name", "FULL_TEXT")
    if return_type == "TENSORS" or model_outputs["input_ids"] is None or getattr(self, "framework", "pt") != "pt":
        return records

    call = {**_defaults_of(stock), **call}
    prompt, prompt_ids = model_outputs["prompt_text"], model_outputs["input_ids"][0].tolist()
    is_reply = _starts_a_reply(prompt, call)
    if is_reply and any(getattr(self.tokenizer, name, None) for name in ("response_schema", "response_template")):
        return records  # The reply has been parsed, and is no longer plain text.
    prompt_text = "" if is_reply else prompt if isinstance(prompt, str) else _last_content(prompt)
    sequences = model_outputs["generated_sequence"][0].tolist()
    if prompt_text is None or not isinstance(records, list) or len(records) != len(sequences):
        return records

    decode = _stocks_decoding(self.tokenizer, call)
    context, context_text = None, ""
    prefix = prompt_text if return_type == "FULL_TEXT" else ""
    for record, sequence in zip(records, sequences, strict=True):
        holder, key = record, "generated_text"
        if isinstance(record, dict) and isinstance(record.get(key), list):
            holder, key = record[key][-1], "content"
        if sequence[: len(prompt_ids)] != prompt_ids or not isinstance(holder, dict):
            continue
        new_ids = sequence[len(prompt_ids) :]
        text, across_the_join = holder.get(key), prompt_ids[-_CONTEXT_TOKENS:] + new_ids
        # Two cheap proofs that stock's text is right. Neither holds after a prompt that ends in white space.
        can_be_proved = isinstance(text, str) and prompt_text[-1:].strip()
        if can_be_proved and (
            _starts_with_a_spaced_word(self.tokenizer, prompt_text, new_ids, text, prefix)
            or _matches_joint_decoding(decode, prompt_text, across_the_join, text, prefix)
        ):
            continue
        if context is None:
            context, context_text = _context(decode, prompt_ids)
        right = prefix + _continuation(decode, context, context_text, new_ids)
        if text == right:
            continue
        # If the text is neither of the two that stock can give, a foreign wrapper has edited it, and it is kept.
        if text == prefix + decode(new_ids):
            # A new chat reply needs no leading space, and neither does text after a prompt that ends in one.
            if not is_reply and not (prompt_text[-1:].isspace() and not context_text[-1:].isspace()):
                hit(__name__)
                holder[key] = right
        elif text == prefix + decode(sequence)[len(decode(prompt_ids)) :]:
            hit(__name__)
            holder[key] = right
    return records


@lru_cache(maxsize=8)
def _defaults_of(postprocess: Stock) -> dict[str, Any]:
    """The default arguments of `postprocess`, which differ between releases."""
    return {name: parameter.default for name, parameter in inspect.signature(postprocess).parameters.items()}


def _stocks_decoding(tokenizer: Any, call: dict[str, Any]) -> Stock:
    skips = call.get("skip_special_tokens")
    keeps_for_parser = "skip_special_tokens" in call and getattr(tokenizer, "response_template", None)
    return partial(
        tokenizer.decode,
        skip_special_tokens=not keeps_for_parser and (skips is None or skips),
        clean_up_tokenization_spaces=call["clean_up_tokenization_spaces"],
    )


def _starts_a_reply(prompt: Any, call: dict[str, Any]) -> bool:
    if not hasattr(prompt, "messages"):
        return False
    continues = call.get("continue_final_message", False)  # Releases before 4.45 always start a new message.
    return not (prompt.messages[-1]["role"] == "assistant" if continues is None else continues)


def _last_content(prompt: Any) -> str | None:
    content = prompt.messages[-1].get("content") if hasattr(prompt, "messages") else None
    return content if isinstance(content, str) else None


def _starts_with_a_spaced_word(tokenizer: Any, prompt_text: str, new_ids: list[int], text: Any, prefix: str) -> bool:
    """Whether the first new token is a word, and stock's text has it with its space. It takes no decoding."""
    spell = getattr(getattr(tokenizer, "backend_tokenizer", None), "id_to_token", None)
    # Clean-up can remove that space after a prompt that ends in an apostrophe.
    if spell is None or not new_ids or prompt_text.endswith("'"):
        return False
    piece = spell(new_ids[0]) or ""
    return piece.startswith(_SPACE_MARKS) and piece[1:].isalnum() and text.startswith(f" {piece[1:]}", len(prefix))


def _matches_joint_decoding(decode: Stock, prompt_text: str, ids: list[int], text: Any, prefix: str) -> bool:
    """Whether `ids`, which span the join, read as the prompt's end and then stock's text. It takes one decoding."""
    if not text.startswith(prefix):
        return False
    new_text, across = text[len(prefix) :], decode(ids)
    prompts_end = across.removesuffix(new_text)
    return bool(across.endswith(new_text) and prompts_end and prompt_text.endswith(prompts_end))


def _context(decode: Stock, prompt_ids: list[int]) -> tuple[list[int], str]:
    """Enough of the prompt's end to decode what follows: some text, and no incomplete character."""
    size = _CONTEXT_TOKENS
    while True:
        text = decode(prompt_ids[-size:])
        if size >= len(prompt_ids) or (text.strip() and "\ufffd" not in text):
            return prompt_ids[-size:], text
        size *= 2


def _continuation(decode: Stock, context: list[int], context_text: str, new_ids: list[int]) -> Any:
    whole = decode(context + new_ids)
    if whole.startswith(context_text):
        return whole[len(context_text) :]
    # Clean-up has reached across the join. Without it, the join shows whether a space belongs there.
    alone = decode(new_ids)
    before, whole = (decode(ids, clean_up_tokenization_spaces=False) for ids in (context, context + new_ids))
    was_dropped = whole == f"{before} {decode(new_ids, clean_up_tokenization_spaces=False)}"
    return f" {alone}" if was_dropped else alone

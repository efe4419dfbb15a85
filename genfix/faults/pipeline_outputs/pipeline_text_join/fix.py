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
        text = holder.get(key)
        continuation = None
        if isinstance(text, str) and text.startswith(prefix) and prompt_text[-1:].strip():
            new_text = text[len(prefix) :]
            continuation = _confirmed(self.tokenizer, decode, prompt_text, prompt_ids, new_ids, new_text)
        if continuation is None:
            if context is None:
                context, context_text = _context(decode, prompt_ids)
            continuation = _continuation(decode, context, context_text, new_ids)
        right = prefix + continuation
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


def _confirmed(
    tokenizer: Any, decode: Stock, prompt_text: str, prompt_ids: list[int], new_ids: list[int], new_text: str
) -> str | None:
    """Stock's new text, with the space of its first word, if at most one decoding shows that this is right.

    It holds only for a prompt that does not end in white space.
    """
    # Clean-up can remove a word's space after an apostrophe.
    word = None if prompt_text.endswith("'") else _first_word(tokenizer, new_ids)
    if word and new_text.startswith(f" {word}"):
        return new_text
    if word and new_text.startswith(word):
        new_text = f" {new_text}"
    across_the_join = decode(prompt_ids[-_CONTEXT_TOKENS:] + new_ids)
    prompts_end = across_the_join.removesuffix(new_text)
    return (
        new_text if across_the_join.endswith(new_text) and prompts_end and prompt_text.endswith(prompts_end) else None
    )


def _first_word(tokenizer: Any, ids: list[int]) -> str | None:
    """The letters of the first token, if its name shows that a space comes before them."""
    spell = getattr(getattr(tokenizer, "backend_tokenizer", None), "id_to_token", None)
    piece = (spell(ids[0]) if spell and ids else None) or ""
    return piece[1:] if piece.startswith(_SPACE_MARKS) and piece[1:].isalnum() else None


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

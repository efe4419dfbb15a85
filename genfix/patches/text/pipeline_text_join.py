"""The pipeline finds the new text by cutting at a length (to 5.8) or by decoding it alone (from 5.9).

The first loses a character when clean-up shortens the prompt's end. The second loses the space that a
SentencePiece tokenizer drops at the start of a text: "The sky isblue". Upstream has no fix.
"""

import inspect
from functools import partial
from typing import Any

from genfix.patches.views import StandIn, Stock, altered

_CONTEXT_TOKENS = 8


def postprocess(stock: Stock, self: Any, **call: Any) -> Any:
    tokenizer = _NotingTokenizer(self.tokenizer)
    records = stock(altered(self, tokenizer=tokenizer), **call)
    outputs = call["model_outputs"]
    if tokenizer.options is None or outputs["input_ids"] is None or getattr(self, "framework", "pt") != "pt":
        return records

    prompt, prompt_ids = outputs["prompt_text"], outputs["input_ids"][0].tolist()
    is_reply = _starts_a_reply(prompt, call.get("continue_final_message"))
    if is_reply and any(getattr(self.tokenizer, name, None) for name in ("response_schema", "response_template")):
        return records  # The reply has been parsed, and is no longer plain text.
    is_full = getattr(call.get("return_type"), "name", "FULL_TEXT") == "FULL_TEXT"
    given = "" if is_reply else prompt if isinstance(prompt, str) else _last_content(prompt)
    if given is None:
        return records

    decode = partial(self.tokenizer.decode, **tokenizer.options)
    context, context_text = _context(decode, prompt_ids)
    # A reply begins a text of its own; and a space that the tokenizer dropped is in the prompt already.
    needs_no_space = is_reply or (given[-1:].isspace() and not context_text[-1:].isspace())
    for record, sequence in zip(records, outputs["generated_sequence"][0].tolist(), strict=True):
        if sequence[: len(prompt_ids)] != prompt_ids:
            continue
        new_ids = sequence[len(prompt_ids) :]
        holder, key = record, "generated_text"
        if isinstance(record[key], list):
            holder, key = record[key][-1], "content"
        lead = given if is_full else ""
        if not (needs_no_space and holder[key] == lead + decode(new_ids)):
            holder[key] = lead + _continuation(decode, context, context_text, new_ids)
    return records


class _NotingTokenizer(StandIn):
    """Notes the options that stock decodes with, whose defaults differ from release to release."""

    options: dict[str, Any] | None = None

    def decode(self, token_ids: Any, **options: Any) -> Any:
        self.options = options
        return self._real.decode(token_ids, **options)


def _starts_a_reply(prompt: Any, continues: bool | None) -> bool:
    if not hasattr(prompt, "messages"):
        return False
    from transformers import TextGenerationPipeline

    # Releases before 4.45 always start a new message.
    if "continue_final_message" not in inspect.signature(TextGenerationPipeline.postprocess).parameters:
        return True
    return not (prompt.messages[-1]["role"] == "assistant" if continues is None else continues)


def _last_content(prompt: Any) -> str | None:
    content = prompt.messages[-1].get("content") if hasattr(prompt, "messages") else None
    return content if isinstance(content, str) else None


def _context(decode: Stock, prompt_ids: list[int]) -> tuple[list[int], str]:
    """Enough of the prompt's end to decode what follows: some text, and no torn character."""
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

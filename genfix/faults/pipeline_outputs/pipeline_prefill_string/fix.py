"""The image-text `postprocess` appends the new text to the last part of the last message, which fails for a string.

The patch converts such a message to a list of parts, and converts the result back.
"""

from typing import Any

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.proxies import shallow_replace


def preprocess(stock: Stock, self: Any, /, inputs: Any = None, **params: Any) -> Any:
    try:
        return stock(self, inputs, **params)
    except TypeError:  # Older processors look for pictures among the string's characters.
        if not _continues_a_string(inputs, params.get("continue_final_message")):
            raise
    hit(__name__)
    model_inputs = stock(self, _in_parts(inputs), **params)
    model_inputs["text"] = inputs
    return model_inputs


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    prompts = model_outputs.get("prompt_text")
    chats = prompts if isinstance(prompts, list) else [prompts]
    if not chats or not all(_continues_a_string(chat, params.get("continue_final_message")) for chat in chats):
        return stock(self, model_outputs, **params)
    hit(__name__)
    records = stock(self, {**model_outputs, "prompt_text": list(map(_in_parts, chats))}, **params)
    for index, record in enumerate(records):
        chat = chats[index * len(chats) // len(records)]
        record["input_text"] = chat.messages if isinstance(record["input_text"], list) else chat
        if isinstance(messages := record.get("generated_text"), list):
            messages[-1]["content"] = messages[-1]["content"][0]["text"]
    return records


def _continues_a_string(chat: Any, is_asked: bool | None) -> bool:
    last = getattr(chat, "messages", [{}])[-1]
    return isinstance(last.get("content"), str) and (last["role"] == "assistant" if is_asked is None else is_asked)


def _in_parts(chat: Any) -> Any:
    *earlier, last = chat.messages
    return shallow_replace(chat, messages=[*earlier, {**last, "content": [{"type": "text", "text": last["content"]}]}])

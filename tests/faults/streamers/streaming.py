"""Feeds ids to each kind of text streamer, as generate() does, and returns the pieces of text."""

import asyncio
import contextlib
import io

import torch
import transformers


def feed(streamer, prompt, new, block=1):
    streamer.put(torch.tensor([prompt], dtype=torch.long))
    for start in range(0, len(new), block):
        streamer.put(torch.tensor(new[start : start + block]))
    streamer.end()
    return streamer


def plain(tokenizer, *ids, **options):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        feed(transformers.TextStreamer(tokenizer, **options), *ids)
    return [printed.getvalue().removesuffix("\n")]


def iterated(tokenizer, *ids, **options):
    return list(feed(transformers.TextIteratorStreamer(tokenizer, **options), *ids))


def awaited(tokenizer, *ids, **options):
    async def collect():
        return [text async for text in feed(transformers.AsyncTextIteratorStreamer(tokenizer, **options), *ids)]

    return asyncio.run(collect())


STREAMERS = [plain, iterated, *([awaited] if hasattr(transformers, "AsyncTextIteratorStreamer") else [])]
FRAGMENTS = ["the", " sky", " ", "  ", "\n", "\n    ", "é", "中文", "😀", ".", " ,", " n't", " '", "s", "</s>"]


def assert_stream_equals_decode(tokenizer, text, split, block, **options):
    prompt, new = (tokenizer.encode(part, add_special_tokens=False) for part in (text[:split], text[split:]))
    for stream in STREAMERS:
        for skip_prompt in (False, True):
            pieces = stream(tokenizer, prompt, new, block, skip_prompt=skip_prompt, **options)
            assert "".join(pieces) == tokenizer.decode(new if skip_prompt else prompt + new, **options)

from typing import Any

import torch
import transformers

from genfix.doctor import toys
from genfix.doctor.demonstration import demonstrates
from genfix.doctor.toys import scripted_model


def _complete(prompt: str, script: str, **options: Any) -> Any:
    return toys.pipeline(scripted_model(script))(prompt, do_sample=False, max_new_tokens=8, **options)[0][
        "generated_text"
    ]


@demonstrates("pipeline-text-join", "a completion that begins with a space", "the sky is blue")
def leading_space() -> Any:
    return _complete("the sky is", "is blue </s>")


@demonstrates("pipeline-text-join", "the new text after a prompt that ends in a space", "!a")
def trailing_space() -> Any:
    return _complete("yes ", "▁ ! a </s>", return_full_text=False, clean_up_tokenization_spaces=True)


@demonstrates("pipeline-stop-sequence", 'stop_sequence="green sea"', "yes: green sky, sea")
def stop_of_two_tokens() -> Any:
    return _complete("yes", "yes : green sky , sea </s>", stop_sequence="green sea")


@demonstrates("pipeline-stop-sequence", "EOS beside a stop_sequence", "yes!")
def eos_beside_a_stop() -> Any:
    return _complete("yes", "yes ! </s> no STOP", stop_sequence="STOP")


def _stream(text: str, **options: Any) -> str:
    tokenizer = toys.tokenizer()
    streamer = transformers.TextIteratorStreamer(tokenizer, **options)
    for step in torch.tensor(tokenizer.encode(text))[:, None]:
        streamer.put(step)
    streamer.end()
    return "".join(streamer)


_CODE = "one:\n    two\n    three"


@demonstrates("streamer-spaces", "streamed lines with indentation", _CODE)
def indented_lines() -> str:
    return _stream(_CODE)


@demonstrates("streamer-clean-up", 'the stream of "yes , no !" with clean-up', "yes, no!")
def cleaned_up_text() -> str:
    return _stream("yes , no !", clean_up_tokenization_spaces=True)

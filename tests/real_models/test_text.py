from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

import genfix
from genfix import toys
from tests.faults.streamers.streaming import FRAGMENTS, assert_stream_equals_decode
from tests.real_models.published import DISTILGPT2, GPT2, SMOLLM, T5, pipeline_of, tokenizer_of
from tests.support import assert_same_as_stock, examples, mends, since, within

each_tokenizer = pytest.mark.parametrize("name", [GPT2, T5, SMOLLM])


@each_tokenizer
@examples(60)
@given(text=st.lists(st.sampled_from(FRAGMENTS), min_size=3, max_size=14).map("".join), cleans_up=st.booleans())
def test_the_joined_stream_equals_decode(name, text, cleans_up):
    genfix.apply()
    assert_stream_equals_decode(tokenizer_of(name), text, 2, 1, clean_up_tokenization_spaces=cleans_up)


@each_tokenizer
@pytest.mark.parametrize(
    ("prompt", "new"),
    [
        ("Un café", " très léger"),
        ("中文", "很好😀"),
        (" Go 😀", " on "),
        ("def f():\n", "    return 1\n"),
        ("Wait ", ". Go"),
    ],
)
@pytest.mark.parametrize("cleans_up", [False, True])
def test_the_pipeline_joins_prompt_and_new_text(name, prompt, new, cleans_up):
    genfix.apply()
    pipe, tokenizer = toys.pipeline(toys.random_model()), tokenizer_of(name)
    pipe.tokenizer = tokenizer
    prompt_ids, new_ids = (tokenizer.encode(text, add_special_tokens=False) for text in (prompt, new))
    outputs = {"generated_sequence": torch.tensor([[prompt_ids + new_ids]]), "input_ids": torch.tensor([prompt_ids])}
    # T5 knows no CJK, emoji or newline, and begins every encoded text with a space.
    t5_texts = {
        " très léger": " très léger",
        "很好😀": " ",
        " on ": " on",
        "    return 1\n": " return 1",
        ". Go": " . Go",
    }
    expected = t5_texts[new] if name == T5 else new
    for full in (False, True):
        options = pipe._sanitize_parameters(return_full_text=full, clean_up_tokenization_spaces=cleans_up)[2]
        (record,) = pipe.postprocess({**outputs, "prompt_text": prompt}, **options)
        text = record["generated_text"].removeprefix(prompt if full else "")
        # Whether T5 keeps a space at the end of a text depends on the release of its tokenizer.
        if name == T5 and (prompt[-1].isspace() or new[-1].isspace()):
            assert text.strip() == expected.strip()
        else:
            assert text == expected


@since("4.45.0")
@pytest.mark.parametrize("prefill", [[], [{"role": "assistant", "content": "The capital is"}]])
@pytest.mark.parametrize("full", [False, True])
def test_chats_on_a_byte_level_tokenizer_are_as_stock(prefill, full):
    chat = [{"role": "user", "content": "Où est Paris ? 😀"}, *prefill]
    assert_same_as_stock(lambda: pipeline_of(SMOLLM)(chat, max_new_tokens=3, do_sample=False, return_full_text=full))


@mends("pipeline-stop-sequence")
def test_a_stop_sequence_on_gpt2():
    options = {"max_new_tokens": 12, "do_sample": False, "stop_sequence": "day, Sat"}
    (record,) = pipeline_of(DISTILGPT2)("Monday, Tuesday, Wednesday,", **options)
    assert record["generated_text"] == "Monday, Tuesday, Wednesday, Thursday, Friday, Saturday"


@pytest.mark.skipif(not within("4.56.0", "5.20.0"), reason="needs the fault, and mistral-common's tokenizer")
@pytest.mark.parametrize("file", ["tekken_240911.json", "mistral_instruct_tokenizer_241114.model.v7"])
@pytest.mark.parametrize("stop", ["blue", "is bl", "🦩"])
def test_a_stop_sequence_with_a_mistral_common_tokenizer(file, stop):
    from mistral_common import __file__ as package
    from transformers import tokenization_mistral_common as module

    genfix.apply()
    kind = getattr(module, "MistralCommonBackend", None) or module.MistralCommonTokenizer
    tokenizer, text = kind(Path(package).parent / "data" / file), "The sky is blue 🦩 and more"
    script = tokenizer.encode(text, add_special_tokens=False)
    model = toys.random_model("llama")
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    options = {"prefix_allowed_tokens_fn": lambda _, ids: [script[len(ids)]], "max_new_tokens": len(script) - 1}
    pipe = transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu")
    (record,) = pipe("The", add_special_tokens=False, do_sample=False, stop_sequence=stop, **options)
    assert record["generated_text"] == "The sky is blue" + " 🦩" * (stop == "🦩")

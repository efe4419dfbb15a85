import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import genfix
from genfix.verify import toys
from tests.harm.neighbours import tracers
from tests.support import assert_same_as_stock, mends, since, within

PATCH = "pipeline-text-join"
TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
LOSES_SPACES = within("5.9.0")


def complete(prompt, script, **options):
    pipe = toys.pipeline(toys.scripted_model(script), chat_template=TEMPLATE)
    return pipe(prompt, do_sample=False, max_new_tokens=6, **options)[0]["generated_text"]


@pytest.mark.parametrize("options", [{}, {"return_full_text": False}, {"return_tensors": True}])
def test_near_miss_a_chat_reply_gains_no_space_and_a_joined_word_none(options):
    pipe = toys.pipeline(toys.scripted_model("one two </s>", "yes a </s>", "<s> sky </s>"), chat_template=TEMPLATE)
    prompts = ([{"role": "user", "content": "one"}], "yes", "")
    assert_same_as_stock(lambda: [pipe(prompt, do_sample=False, max_new_tokens=3, **options) for prompt in prompts])


@pytest.mark.parametrize(
    ("prompt", "script", "new"),
    [
        ("the sky is", "is blue </s>", " blue"),
        ("the ", "▁ sky </s>", " sky"),
        ("one:\n", "<0x0A> ▁ two </s>", "  two"),
        ("中中中中中", "<0xAD> yes <0xC3> <0xA9> </s>", " yes\xe9"),
    ],
)
@mends(PATCH, faulty=LOSES_SPACES)
def test_the_space_before_the_first_word_stays(prompt, script, new):
    assert complete(prompt, script) == prompt + new
    assert complete(prompt, script, return_full_text=False) == new


@pytest.mark.parametrize(("prompt", "script", "new"), [("yes ", "▁ ! a </s>", "!a"), ("yes ", "▁ , no </s>", ", no")])
@mends(PATCH, faulty=not LOSES_SPACES)
def test_clean_up_does_not_cost_the_first_character(prompt, script, new):
    assert complete(prompt, script, clean_up_tokenization_spaces=True) == prompt + new


@since("4.45.0")
@mends(PATCH, faulty=LOSES_SPACES)
def test_a_prefilled_reply_is_continued_with_its_space():
    chat = [{"role": "user", "content": "one"}, {"role": "assistant", "content": " the sky"}]
    assert complete(chat, "sky is </s>") == [chat[0], {"role": "assistant", "content": " the sky is"}]
    assert chat[1]["content"] == " the sky"


def test_text_that_a_tracer_has_changed_stays():
    def redact(_, run, *__):
        return [{"generated_text": "[redacted]"} for _ in run()]

    with tracers("wraps", redact, [(transformers.TextGenerationPipeline, "postprocess")]), genfix.patched():
        assert complete("the sky is", "is blue </s>") == "[redacted]"


@mends(PATCH, faulty=LOSES_SPACES)
def test_a_word_that_comes_twice_does_not_hide_a_lost_space():
    assert complete("the sky is", "is very very", return_full_text=False) == " very" * 6


@mends(PATCH, faulty=not LOSES_SPACES)
def test_a_word_that_comes_twice_does_not_hide_what_clean_up_has_cut():
    """Clean-up takes both spaces from around the apostrophe, so stock cuts off two characters: here, a whole word."""
    backend = Tokenizer(models.WordLevel({"<pad>": 0, "<s>": 1, "</s>": 2, "▁x": 3, "▁'": 4, "▁a": 5}, "<pad>"))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    words = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, model_input_names=["input_ids"])
    pipe = transformers.pipeline("text-generation", toys.scripted_model("▁ the the"), tokenizer=words, device="cpu")
    (record,) = pipe("x '", do_sample=False, max_new_tokens=2, clean_up_tokenization_spaces=True)
    assert record["generated_text"].split("'")[1].split() == ["a", "a"]

from itertools import product

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers.pipelines.text_generation import Chat

import genfix
from genfix import toys
from genfix.faults.pipeline_outputs.pipeline_text_join.fix import _first_word
from tests.faults.pipelines import on_tensorflow
from tests.harm.neighbours import tracers
from tests.support import assert_same_as_stock, assert_stands_aside, mends, since, within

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


PROMPT_ENDS = ["the sky", "sky ▁", "sky <0x0A>", "sky <0x27>", "sky" + " </s>" * 9, "sky" + " <0xE4> <0xB8> <0xAD>" * 4]
NEW_TOKENS = ["is", "a", "▁ a", "is is", "! is", "</s>", "</s> is", "▁ ▁", "<0xC3> <0xA9>", "sky sky"]


def joined(pipe, prompt_ids, rows, prompt=None, **options):
    prompt = pipe.tokenizer.decode(prompt_ids, skip_special_tokens=True) if prompt is None else prompt
    outputs = {"input_ids": torch.tensor([prompt_ids], device="cpu"), "prompt_text": prompt}
    outputs["generated_sequence"] = torch.tensor([rows], device="cpu")
    return [record["generated_text"] for record in pipe.postprocess(outputs, **options)]


@pytest.mark.parametrize("is_full", [True, False])
@mends(PATCH, faulty=LOSES_SPACES)
def test_the_prompt_and_the_new_text_read_as_the_whole_sequence(is_full):
    pipe = toys.pipeline(toys.random_model())
    options = pipe._sanitize_parameters(return_full_text=is_full, clean_up_tokenization_spaces=False)[2]
    for end, new in product(PROMPT_ENDS, NEW_TOKENS):
        prompt_ids = toys.tokens(f"one two three four five one two three {end}")
        prompt, whole = (
            pipe.tokenizer.decode(prompt_ids + more, skip_special_tokens=True) for more in ([], toys.tokens(new))
        )
        right = whole if is_full else whole[len(prompt) :]
        assert joined(pipe, prompt_ids, [prompt_ids + toys.tokens(new)] * 2, **options) == [right] * 2, (end, new)


@mends(PATCH, faulty=LOSES_SPACES)
def test_each_candidate_is_joined_whatever_the_one_before_it_needed():
    pipe, prompt_ids = toys.pipeline(toys.random_model()), toys.tokens("the sky")
    rows = [toys.tokens(text) for text in ("the sky a", "no no a", "the sky </s>", "the sky is")]
    texts = joined(pipe, prompt_ids, rows)
    assert (texts[0], *texts[2:]) == ("the skya", "the sky", "the sky is")


@mends(PATCH, faulty=not LOSES_SPACES)
def test_each_candidate_is_mended_after_clean_up_whatever_the_one_before_it_needed():
    pipe, prompt_ids = toys.pipeline(toys.random_model()), toys.tokens("yes ▁")
    rows = [toys.tokens(text) for text in ("no no a a", "yes ▁ a a", "yes ▁ ! a")]
    assert joined(pipe, prompt_ids, rows, clean_up_tokenization_spaces=True)[1:] == ["yes aa", "yes !a"]


def test_near_miss_a_space_that_the_tokenizer_dropped_from_the_prompt_is_not_doubled():
    pipe, ids = toys.pipeline(toys.random_model()), toys.tokens("the sky is")
    assert_stands_aside(lambda: joined(pipe, ids[:2], [ids], prompt="the sky "), PATCH)


def test_near_miss_a_sequence_that_does_not_begin_with_the_prompt():
    pipe = toys.pipeline(toys.random_model())
    assert_stands_aside(lambda: joined(pipe, toys.tokens("yes ▁"), [toys.tokens("no no is a")]), PATCH)


@pytest.mark.skipif(not within("4.56.0"), reason="earlier releases always skip special tokens")
@mends(PATCH, faulty=LOSES_SPACES)
def test_special_tokens_stay_where_they_are_asked_for():
    pipe, ids = toys.pipeline(toys.random_model()), toys.tokens("the sky is </s>")
    assert joined(pipe, ids[:2], [ids], skip_special_tokens=False) == ["the sky is</s>"]
    assert joined(pipe, ids[:2], [ids], skip_special_tokens=True) == ["the sky is"]


@since("4.45.0")
@mends(PATCH, faulty=LOSES_SPACES)
def test_a_users_message_is_continued_where_that_is_asked():
    chat = [{"role": "user", "content": "the sky"}]
    assert complete(chat, "sky is </s>", continue_final_message=True) == [{"role": "user", "content": "the sky is"}]


@pytest.mark.parametrize("change", [lambda records: records * 2, lambda records: ["text"], lambda records: records[0]])
def test_records_that_a_tracer_has_reshaped_stay(change):
    pipe, ids = toys.pipeline(toys.random_model()), torch.tensor([toys.tokens("the sky is")], device="cpu")
    outputs = {"input_ids": ids[:, :2], "generated_sequence": ids[None], "prompt_text": "the sky"}
    with tracers("wraps", lambda _, run, *__: change(run()), [(transformers.TextGenerationPipeline, "postprocess")]):
        assert_stands_aside(lambda: pipe.postprocess(outputs), PATCH)


@pytest.mark.skipif(LOSES_SPACES, reason="stock's text needs mending")
@pytest.mark.parametrize("is_full", [True, False])
@pytest.mark.parametrize(
    ("end", "new", "more"),
    [("sky", "is a", 0), ("sky", "a is", 1), ("sky", "▁ !", 1), ("sky", "", 1), ("sky ▁", "a", 2)],
)
def test_near_miss_a_right_text_costs_few_decodings(end, new, more, is_full):
    def decodings():
        calls.clear()
        joined(pipe, prompt_ids, [prompt_ids + toys.tokens(new)], **options)
        return len(calls)

    pipe, calls, prompt_ids = toys.pipeline(toys.random_model()), [], toys.tokens(f"{'one ' * 9} {end}")
    options = pipe._sanitize_parameters(return_full_text=is_full, clean_up_tokenization_spaces=False)[2]
    decode = pipe.tokenizer.decode
    pipe.tokenizer.decode = lambda *args, **kwargs: calls.append(None) or decode(*args, **kwargs)
    stocks = decodings()
    genfix.apply(PATCH)
    assert decodings() == stocks + more


def test_records_that_a_tracer_has_put_in_a_tuple_stay():
    def freeze(_, run, *__):
        return tuple(run())

    with tracers("wraps", freeze, [(transformers.TextGenerationPipeline, "postprocess")]):
        assert_stands_aside(lambda: complete("the sky is", "is blue </s>"), PATCH)


@mends(PATCH, faulty=LOSES_SPACES)
def test_a_plain_prompt_keeps_its_space_beside_a_tokenizer_that_parses_replies():
    pipe = toys.pipeline(toys.scripted_model("is blue </s>"))
    pipe.tokenizer.response_schema = {"type": "object"}
    assert pipe("the sky is", do_sample=False, max_new_tokens=1)[0]["generated_text"] == "the sky is blue"


def stands_aside_at_both_faults(pipe, prompt=None, **options):
    """After these prompts, stock loses a space or a character."""
    options = pipe._sanitize_parameters(clean_up_tokenization_spaces=True, **options)[2]
    for ids in map(toys.tokens, ("the sky is a", "yes ▁ ! a")):
        assert_stands_aside(lambda ids=ids: joined(pipe, ids[:2], [ids], prompt, **options), PATCH)


def test_near_miss_a_pipeline_on_tensorflow():
    stands_aside_at_both_faults(on_tensorflow(toys.pipeline(toys.random_model())))


@pytest.mark.parametrize("name", ["response_schema", "response_template"])
def test_near_miss_a_reply_that_the_tokenizer_parses(name):
    pipe = toys.pipeline(toys.random_model())
    setattr(pipe.tokenizer, name, {"type": "object"})
    pipe.tokenizer.parse_response = lambda *_, **__: {"role": "assistant", "content": "a"}
    stands_aside_at_both_faults(pipe, Chat([{"role": "user", "content": "yes"}]))


def test_near_miss_a_subclasses_prompt_that_is_no_text():
    stands_aside_at_both_faults(toys.pipeline(toys.random_model()), ["the", "sky"], return_full_text=False)


@since("4.45.0")
def test_near_miss_a_prefilled_reply_in_parts():
    chat = Chat([{"role": "assistant", "content": [{"type": "text", "text": "yes"}]}])
    stands_aside_at_both_faults(toys.pipeline(toys.random_model()), chat, return_full_text=False)


def test_a_record_whose_text_a_tracer_has_removed_stays():
    with tracers(
        "wraps", lambda _, run, *__: [{} for _ in run()], [(transformers.TextGenerationPipeline, "postprocess")]
    ):
        pipe = toys.pipeline(toys.scripted_model("is blue </s>"))
        assert_stands_aside(lambda: pipe("the sky is", do_sample=False, max_new_tokens=1), PATCH)


@since("5.14.0")
@mends(PATCH)
def test_special_tokens_stay_for_a_tokenizer_with_a_template_for_replies():
    pipe, ids = toys.pipeline(toys.random_model()), toys.tokens("the sky is </s>")
    pipe.tokenizer.response_template = {"type": "object"}
    assert joined(pipe, ids[:2], [ids]) == ["the sky is</s>"]


@pytest.mark.parametrize(("new", "word"), [("sky a", "sky"), ("a sky", None), ("▁ sky", None), ("", None)])
def test_the_first_word_is_known_only_from_a_token_with_a_space_and_letters(new, word):
    assert _first_word(toys.tokenizer(), toys.tokens(new)) == word


def test_near_miss_a_tokenizer_without_a_backend():
    pipe = transformers.TextGenerationPipeline(toys.random_model(), transformers.ByT5Tokenizer(), device="cpu")
    ids = pipe.tokenizer.encode("the sky", add_special_tokens=False)
    assert_stands_aside(lambda: joined(pipe, ids[:3], [ids]), PATCH)


def test_a_first_word_that_a_tracer_has_changed_stays():
    def shout(_, run, *__):
        return [{"generated_text": record["generated_text"].upper()} for record in run()]

    with tracers("wraps", shout, [(transformers.TextGenerationPipeline, "postprocess")]):
        assert_stands_aside(lambda: complete("the sky is", "is blue </s>", return_full_text=False), PATCH)

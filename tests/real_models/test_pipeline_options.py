"""The order of options, on checkpoints whose configs have task parameters."""

import pytest
import transformers

import genfix
from tests.real_models.published import GPT2, T5, texts, tokenizer_of
from tests.support import mends, within

ARTICLE = (
    "The sky is blue because air scatters short waves more than long ones. At dusk the light goes through more air."
)


@mends("pipeline-option-order")
def test_gpt2_does_not_sample_when_the_constructor_says_so():
    pipe = transformers.pipeline("text-generation", GPT2, do_sample=False, device="cpu")
    answers = {pipe("The sky is", max_new_tokens=6)[0]["generated_text"] for _ in range(2)}
    assert answers == set(texts(GPT2, ["The sky is"], max_new_tokens=6))


@pytest.mark.skipif(within("5.0.0"), reason="this release has no summarization pipeline")
@mends("pipeline-max-length")
def test_a_summary_keeps_to_max_length():
    pipe = transformers.pipeline("summarization", T5, device="cpu")
    (record,) = pipe(ARTICLE, max_length=8, min_length=0, return_tensors=True)
    assert len(record["summary_token_ids"]) == 8


@mends("pipeline-stop-strings")
def test_gpt2_stops_at_a_string():
    (whole,) = texts(GPT2, ["The sky is"], max_new_tokens=6)
    pipe = transformers.pipeline("text-generation", GPT2, tokenizer=tokenizer_of(GPT2), device="cpu")
    (record,) = pipe("The sky is", do_sample=False, max_new_tokens=6, stop_strings=["limit"])
    assert record["generated_text"] == whole.partition("limit")[0] + "limit"


@pytest.mark.skipif(not within("4.52.0"), reason="the task's 50 tokens are the only limit there")
def test_gpt2s_task_parameters_do_not_cut_a_minimum_length_short():
    genfix.apply()
    pipe = transformers.pipeline("text-generation", GPT2, device="cpu")
    enough = transformers.StoppingCriteriaList([lambda ids, *_, **__: ids.new_tensor([ids.shape[1] > 60]).bool()])
    (record,) = pipe("Hello", min_new_tokens=60, stopping_criteria=enough, return_tensors=True)
    assert len(record["generated_token_ids"]) == 61

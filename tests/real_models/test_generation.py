import json

import pytest
import torch

from genfix.cli import main
from genfix.toys.caches import cache_of
from tests.real_models.published import (
    DISTILGPT2,
    DRAGON,
    FLAN,
    GPT2,
    SMOLLM,
    T5,
    WEEK,
    generate,
    model_of,
    pipeline_of,
    texts,
    tokenizer_of,
)
from tests.support import SCORED, close, mends, needs, since, within

PROMPTS = ["The capital of France is", "Hi", "Yesterday I went to the market with my sister, and"]


@mends("pipeline-metadata")
def test_gpt2_beam_scores_through_the_pipeline():
    options = {"num_beams": 3, "num_return_sequences": 2, "max_new_tokens": 4, "do_sample": False, **SCORED}
    results = pipeline_of(GPT2)(PROMPTS[:2], batch_size=2, **options)
    records = [record for records in results for record in records]
    assert [record["sequences_scores"] for record in records] == generate(
        GPT2, PROMPTS[:2], **options
    ).sequences_scores.tolist()
    assert [len(record["scores"]) for record in records] == [4] * 4


@mends("beam-done-mask", helped_by=["cross-attention-mask"])
def test_flan_t5_gives_its_short_answer_beside_a_long_one():
    assert texts(FLAN, [WEEK, DRAGON], num_beams=2, max_new_tokens=30)[0] == "7 days"


@mends("encoder-penalty-rows")
def test_t5_penalises_every_beam_by_its_own_source():
    sources = ["translate English to German: The house is small.", "translate English to German: The dog is old."]
    ids = tokenizer_of(T5)(sources, return_tensors="pt").input_ids
    options = {"num_beams": 3, "max_new_tokens": 6, "encoder_repetition_penalty": 1.5, "output_logits": True, **SCORED}
    output = generate(T5, sources, **options)
    close(
        output.sequences_scores, torch.cat([generate(T5, [source], **options).sequences_scores for source in sources])
    )
    own = ids.repeat_interleave(3, dim=0)
    close(output.scores[1].gather(1, own), output.logits[1].log_softmax(-1).gather(1, own) / 1.5)


@mends("length-decay-mask", faulty=not within("5.19.0"))
def test_sampling_keeps_its_minimum_under_an_earlier_decay():
    options = {
        "do_sample": True,
        "min_new_tokens": 8,
        "max_new_tokens": 12,
        "exponential_decay_length_penalty": (2, 1.5),
    }
    new = generate(DISTILGPT2, ["Hi"], **options)[0, 1:].tolist()
    assert len(new) > 8
    assert tokenizer_of(DISTILGPT2).eos_token_id not in new[:8]


def assert_batched_equals_alone(name, prompts, **options):
    assert texts(name, prompts, **options) == [texts(name, [prompt], **options)[0] for prompt in prompts]


@mends("penalty-padding", faulty=not within("5.23.0"))
def test_smollm_under_repetition_penalty():
    prompts = ["Q: What is 2 + 2? A: 4.", "Thank you, goodbye!", PROMPTS[2] + " we bought apples, pears and"]
    assert_batched_equals_alone(SMOLLM, prompts, repetition_penalty=1.3, max_new_tokens=10)


@pytest.mark.parametrize(
    ("options", "faulty"), [({}, False), ({"prompt_lookup_num_tokens": 3}, within("5.3.0")), ({"num_beams": 2}, True)]
)
def test_smollm_answers_from_a_cached_system_prompt(options, faulty):
    system = {"role": "system", "content": "You answer briefly. The password is blue."}
    chats = [system], [system, {"role": "user", "content": "What is the password?"}]
    start, prompt = (
        tokenizer_of(SMOLLM).apply_chat_template(chat, tokenize=False, add_generation_prompt=len(chat) > 1)
        for chat in chats
    )
    plain = generate(SMOLLM, [prompt], max_new_tokens=5, num_beams=options.get("num_beams", 1), **SCORED)

    @mends("reused-cache", faulty=faulty, helped_by=["assisted-stop"])
    def check():
        with torch.no_grad():
            cache = cache_of(model_of(SMOLLM), tokenizer_of(SMOLLM).encode(start))
        output = generate(SMOLLM, [prompt], max_new_tokens=5, **cache, **options, **SCORED)
        assert torch.equal(output.sequences, plain.sequences)
        close(torch.stack(output.scores), torch.stack(plain.scores), 1e-3)

    check()


@mends("penalty-padding")
def test_distilgpt2_under_encoder_repetition_penalty():
    prompts = ["The end.", "Thanks for reading!", PROMPTS[2]]
    assert_batched_equals_alone(DISTILGPT2, prompts, encoder_repetition_penalty=1.3, max_new_tokens=10)


@mends("cross-attention-mask")
def test_flan_t5_with_padded_sources():
    prompts = [WEEK, "Name a colour.", "Translate to German: " + PROMPTS[2] + " we bought apples, pears and plums."]
    assert_batched_equals_alone(FLAN, prompts, max_new_tokens=10)


@since("4.41.0")
@mends("stop-strings-bytes")
def test_gpt2_stops_at_a_character_of_several_tokens():
    options = {"stop_strings": ["文"], "tokenizer": tokenizer_of(DISTILGPT2), "max_new_tokens": 10}
    assert texts(DISTILGPT2, ["中文字" * 4], **options) == ["中文字" * 4 + "中文"]


@pytest.mark.skipif(not needs("beam-done-mask"), reason="this release lacks the fault")
@pytest.mark.parametrize(
    ("options", "patches"), [({"num_beams": 2}, ["beam-done-mask"]), ({}, []), ({"do_sample": True}, [])]
)
def test_compare_on_flan_t5(tmp_path, capsys, options, patches):
    (tmp_path / "prompts.txt").write_text(f"{WEEK}\n{DRAGON}\n")
    flags = ["--options", json.dumps({"max_new_tokens": 30, **options}), "--batch-size", "2", "--json", "--check"]
    assert main(["compare", FLAN, str(tmp_path / "prompts.txt"), *flags]) == bool(patches)
    assert [entry["patches"] for entry in json.loads(capsys.readouterr().out)["results"]] == [patches, []]

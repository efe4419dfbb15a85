import copy

import pytest
import torch
import transformers
from transformers import GenerationConfig, TextGenerationPipeline

import genfix
from genfix import toys
from genfix.faults.pipeline_outputs.pipeline_metadata.fix import _stacks
from genfix.support.pipelines.candidates import split_by_input
from tests.faults.pipelines import (
    TEXT,
    assert_fields_follow_reordered_candidates,
    editing,
    on_tensorflow,
    result_or_error,
)
from tests.support import (
    CPU_FLOAT16,
    SCORED,
    as_subclass,
    assert_identical,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    hits_of,
    mends,
    needs_torch_2,
    since,
    within,
)

PATCH = "pipeline-metadata"
PROMPTS = ["the sky is", "yes", "one two"]
PLAIN = {"max_new_tokens": 4, "do_sample": False}
EVERYTHING = {**PLAIN, **SCORED, "output_logits": True, "output_attentions": True, "output_hidden_states": True}
MODES = {
    "greedy": {},
    "samples": {"do_sample": True, "temperature": 0.9, "num_return_sequences": 2},
    "fewer than beams": {"num_beams": 3, "num_return_sequences": 2, "length_penalty": 0.0},
    "as many as beams": {"num_beams": 2, "num_return_sequences": 2},
}


def make_pipeline(model=None, **options):
    model = model or toys.random_model(layers=2)
    model.generation_config.sequence_bias = {(toys.EOS,): 2.5}  # so that rows end at different steps
    tokenizer = toys.tokenizer(chat_template="{% for message in messages %}{{ message['content'] }}{% endfor %}")
    return transformers.pipeline("text-generation", model, tokenizer=tokenizer, device="cpu", **options)


def expected_fields(pipe, prompts, **options):
    """The contract, worked out from generate() on the same padded batch."""
    inputs = pipe.tokenizer(prompts, padding=True, return_tensors="pt") if any(prompts) else {}
    state = torch.get_rng_state()
    output = pipe.model.generate(**inputs, **options)
    torch.set_rng_state(state)
    paths = pipe.model.generate(**inputs, **options | SCORED).get("beam_indices")
    steps = output.sequences.shape[1] - (inputs["input_ids"].shape[1] if inputs else 1)
    for row in range(len(output.sequences)):
        path = [row] * steps if paths is None else paths[row, :steps].tolist()
        fields = {}
        for name, value in output.items():
            if name == "sequences_scores":
                fields[name] = value[row].item()
            elif name == "beam_indices":
                first = row // options.get("num_return_sequences", 1) * options["num_beams"]
                fields[name] = [max(index - first, -1) for index in value[row].tolist()]
            elif name in ("scores", "logits"):
                fields[name] = [value[t][r].tolist() if r >= 0 else [0.0] * toys.WORD_COUNT for t, r in enumerate(path)]
            elif name in ("attentions", "hidden_states"):
                fields[name] = tuple(tuple(layer[r].cpu() for layer in value[t]) for t, r in enumerate(path) if r >= 0)
        yield fields


def assert_contract(pipe, results, batches, options):
    torch.manual_seed(0)
    expected = [fields for prompts in batches for fields in expected_fields(pipe, prompts, **options)]
    records = [record for records in results for record in records]
    for record, fields in zip(records, expected, strict=True):
        assert len(record.keys() & {"generated_text", "generated_token_ids"}) == 1
        assert_identical({name: value for name, value in record.items() if not name.startswith("generated")}, fields)


@pytest.mark.parametrize("mode", MODES)
def test_near_miss_a_call_without_metadata_is_as_stock(mode):
    pipe = make_pipeline()
    assert_same_as_stock(lambda: pipe(PROMPTS, batch_size=2, **PLAIN | MODES[mode]), [PATCH, "pipeline-unbatch"])


@since("4.49.0")
def test_near_miss_a_subclass_finds_what_stock_passes_between_the_stages():
    class Reading(TextGenerationPipeline):
        def postprocess(self, model_outputs):
            fields = model_outputs.get("additional_outputs", model_outputs)
            return fields["scores"], "hidden_states" in fields

    pipe = make_pipeline(toys.random_model("llama", layers=2), pipeline_class=Reading)
    assert_same_as_stock(lambda: pipe("yes", **PLAIN, **SCORED, output_hidden_states=True))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("batch_size", [1, 2])
@mends(PATCH)
def test_every_field_follows_its_candidate(mode, batch_size):
    pipe, options = make_pipeline(), EVERYTHING | MODES[mode]
    batches = [PROMPTS[start : start + batch_size] for start in range(0, 3, batch_size)]
    torch.manual_seed(0)
    if mode == "samples":  # A DataLoader takes one number from the random stream, which generate() alone does not.
        options |= {"top_k": 1}
    assert_contract(pipe, pipe(PROMPTS, batch_size=batch_size, **options), batches, options)


@mends(PATCH)
def test_random_samples():
    pipe, options = make_pipeline(), EVERYTHING | MODES["samples"]
    torch.manual_seed(0)
    assert_contract(pipe, [pipe("yes", **options)], [["yes"]], options)


@mends(PATCH)
def test_paths_are_known_without_output_scores():
    pipe, options = make_pipeline(), EVERYTHING | MODES["fewer than beams"] | {"output_scores": False}
    assert_contract(pipe, pipe(PROMPTS, batch_size=3, **options), [PROMPTS], options)


BEAMS = {**PLAIN, **SCORED, **MODES["fewer than beams"]}
CALLS = {
    "generator": lambda pipe: pipe((prompt for prompt in PROMPTS), batch_size=3, **BEAMS),
    "dataset": lambda pipe: pipe(torch.utils.data.Subset(PROMPTS, range(3)), batch_size=3, num_workers=1, **BEAMS),
    "chats": lambda pipe: pipe([[{"role": "user", "content": p}] for p in PROMPTS], batch_size=3, **BEAMS),
    "token ids": lambda pipe: pipe(PROMPTS, batch_size=3, return_tensors=True, **BEAMS),
    "constructor": lambda _: make_pipeline(batch_size=3, **BEAMS)(PROMPTS),
    "config": lambda pipe: pipe(PROMPTS, batch_size=3, generation_config=configured(pipe.model)),
    "model": lambda pipe: make_pipeline(with_config(pipe.model))(
        PROMPTS, batch_size=3, do_sample=False, max_new_tokens=4
    ),
}


def configured(model):
    ids = {"pad_token_id": toys.PAD, "eos_token_id": toys.EOS}
    config = GenerationConfig(**ids, **BEAMS)
    config.sequence_bias = model.generation_config.sequence_bias
    return config


def with_config(model):
    model = copy.deepcopy(model)
    model.generation_config = configured(model)
    return model


@pytest.mark.parametrize("call", CALLS)
@mends(PATCH)
def test_each_way_to_call(call):
    pipe = make_pipeline()
    assert_contract(pipe, CALLS[call](pipe), [PROMPTS], BEAMS)


@pytest.mark.parametrize(("prompt", "prefix"), [("", None), (" is", "the sky")])
@mends(PATCH)
def test_an_empty_prompt_and_a_prefix(prompt, prefix):
    pipe = make_pipeline()
    assert_contract(pipe, [pipe(prompt, prefix=prefix, **BEAMS)], [[(prefix or "") + prompt]], BEAMS)


@pytest.mark.parametrize("dtype", [torch.bfloat16, CPU_FLOAT16])
@mends(PATCH)
def test_half_precision(dtype):
    pipe = make_pipeline(toys.random_model().to(dtype))
    assert_contract(pipe, pipe(PROMPTS[:2], batch_size=2, **EVERYTHING), [PROMPTS[:2]], EVERYTHING)


@mends(PATCH)
def test_a_subclass_that_calls_super():
    class Shouting(TextGenerationPipeline):
        def _forward(self, model_inputs, **options):
            return {**super()._forward(model_inputs, **options), "note": None}

        def postprocess(self, model_outputs):
            return [r | {"generated_text": r["generated_text"].upper()} for r in super().postprocess(model_outputs)]

    pipe = make_pipeline(pipeline_class=Shouting)
    results = pipe(PROMPTS, batch_size=3, **BEAMS)
    assert results[1][0]["generated_text"].startswith("YES")
    assert_contract(pipe, results, [PROMPTS], BEAMS)


@pytest.mark.parametrize("mode", ["greedy", "fewer than beams"])
@mends(PATCH)
def test_step_scores_as_tensors_and_chosen(mode):
    options = {**PLAIN, **SCORED, "output_logits": True, **MODES[mode], "batch_size": 3}
    pipe = make_pipeline(step_scores="chosen")
    chosen, lists, tensors = (
        [record for records in pipe(PROMPTS, **options, **form) for record in records]
        for form in ({}, {"step_scores": "list"}, {"step_scores": "tensor"})
    )
    del options["batch_size"]
    output = pipe.model.generate(**pipe.tokenizer(PROMPTS, padding=True, return_tensors="pt"), **options)
    for name in ("scores", "logits"):
        transitions = pipe.model.compute_transition_scores(output.sequences, output[name], output.get("beam_indices"))
        assert [record[name] for record in chosen] == transitions.tolist()
        for as_tensor, as_list in zip(tensors, lists, strict=True):
            assert as_tensor[name].tolist() == as_list[name]
            assert as_tensor[name].storage().size() == as_tensor[name].numel()


@pytest.mark.parametrize("form", ["lists", None, ["list"]])
def test_another_form_is_refused_before_generation(form):
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="'list', 'tensor' or 'chosen'"):
        make_pipeline(step_scores=form)
    with pytest.raises(ValueError, match="'list', 'tensor' or 'chosen'"):
        make_pipeline()((prompt for prompt in PROMPTS), step_scores=form)


@mends(PATCH, faulty=not within("5.23.0"))
def test_a_models_own_generate_sees_the_whole_output_and_has_the_last_word():
    def generate(self, **options):
        output = super(type(self), self).generate(**options)
        output["sequences_scores"] = output.sequences_scores * 0 + 7
        return output

    pipe = make_pipeline(as_subclass(toys.random_model(), generate=generate))
    assert [records[0]["sequences_scores"] for records in pipe(PROMPTS, batch_size=3, **BEAMS)] == [7] * 3


@mends(PATCH)
def test_the_encoders_fields_go_to_each_of_an_inputs_candidates():
    model, options = toys.random_model("t5"), EVERYTHING | MODES["as many as beams"]
    pipe = TextGenerationPipeline(model, toys.tokenizer(), device="cpu")
    output = model.generate(**pipe.tokenizer(["yes", "no"], return_tensors="pt"), **options)
    for row, records in enumerate(pipe(["yes", "no"], batch_size=2, return_tensors=True, **options)):
        for record in records:
            assert_identical(record["encoder_hidden_states"], tuple(x[row].cpu() for x in output.encoder_hidden_states))
            assert len(record["scores"]) == output.sequences.shape[1] - 1


@pytest.mark.parametrize("form", ["list", "tensor", "chosen"])
def test_steps_past_a_paths_end_and_tokens_beyond_the_scores_are_zeros(form):
    steps, layer = tuple(torch.randn(2, 2, 3)), torch.randn(2, 4)
    fields = {
        "sequences": torch.tensor([[9, 0, 2, 1], [9, 3, -1, 1]]),
        "beam_indices": torch.tensor([[1, 0, 0], [0, 1, -1]]),
        "scores": steps,
        "attentions": ((layer, None),),
        "for_each_row": torch.tensor([[1, 2, 3], [4, 5, 6]]),
        "for_no_row": torch.zeros(3),
        "note": "no tensor",
    }
    first, second = split_by_input(fields, 1, 1, 2, form)[0].for_records()
    assert list(first) == ["beam_indices", "scores", "attentions", "for_each_row"]
    assert (second["beam_indices"], second["for_each_row"]) == ([0, 1, -1], [4, 5, 6])
    assert_identical(first["attentions"], ((layer[1].cpu(), None),))
    assert first["attentions"][0][0].storage().size() == 4
    rows = torch.stack([steps[0][1], steps[1][0], torch.zeros(3), steps[0][0], steps[1][1], torch.zeros(3)])
    right = [[rows[0, 0], rows[1, 2], 0], [0, 0, 0]] if form == "chosen" else rows.view(2, 3, 3)
    for record, scores in zip((first, second), right, strict=True):
        close(record["scores"], scores)


def test_step_scores_count_in_the_constructor_and_in_each_call_even_without_scores():
    pipes = []
    assert hits_of(PATCH, lambda: pipes.append(make_pipeline(step_scores="chosen"))) == 1
    assert hits_of(PATCH, lambda: pipes[0]("yes", **PLAIN)) == 1


@since("4.49.0")
@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("kind", ["eager", "sdpa"])
def test_a_subclass_gets_a_record_for_each_input_whatever_stock_can_stack(size, kind):
    class Dropping(TextGenerationPipeline):
        def postprocess(self, model_outputs):
            return super().postprocess(model_outputs)[: self.kept]

    genfix.apply(PATCH)
    pipe = make_pipeline(toys.random_model("llama", layers=2), pipeline_class=Dropping)
    pipe.model.config._attn_implementation = kind
    options = EVERYTHING | MODES["as many as beams"]
    pipe.kept = 2
    assert all("sequences_scores" in records[1] for records in pipe(PROMPTS[:2], batch_size=size, **options))
    pipe.kept = 1
    assert [len(records) for records in pipe(PROMPTS[:2], batch_size=size, **options)] == [1, 1]


GROUPS = {"num_beams": 2, "num_beam_groups": 2, "diversity_penalty": 1.0, "return_dict_in_generate": True}


@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
def test_near_miss_a_processors_own_pass_beside_group_beams_keeps_its_logits():
    (pipe := make_pipeline()).model.to(torch.bfloat16)

    def run_the_model(ids, scores):
        logits = pipe.model(ids, return_dict=True).logits
        assert (logits.shape[:2], logits.dtype) == (ids.shape, pipe.model(ids).logits.dtype)
        return scores

    with genfix.patched():
        (record,) = pipe("yes", **PLAIN, **GROUPS, output_logits=True, logits_processor=[run_the_model])
    assert "logits" in record


@needs_torch_2
@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
@pytest.mark.parametrize("is_autocast", [False, True])
@mends(PATCH)
def test_group_beams_in_half_precision_give_their_logits(is_autocast):
    (pipe := make_pipeline()).model.to(torch.float32 if is_autocast else torch.bfloat16)
    pipe.model.forward = torch.autocast(pipe.device.type, torch.bfloat16, enabled=is_autocast)(pipe.model.forward)
    (record,) = pipe("yes", **PLAIN, **GROUPS, output_logits=True)
    (plain,) = pipe("yes", **PLAIN, **GROUPS | {"return_dict_in_generate": False})
    assert record["generated_text"] == plain["generated_text"]
    ids = pipe.tokenizer(["yes"] * 2, return_tensors="pt").input_ids
    close(record["logits"][0], pipe.model(ids).logits[0, -1].float(), 0.05)


@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
@mends(PATCH)
def test_scores_that_were_borrowed_for_the_old_scorers_paths_are_not_shown():
    (record,) = make_pipeline()("yes", **PLAIN, **GROUPS, output_hidden_states=True)
    assert list(record) == ["generated_text", "hidden_states"]
    assert record["hidden_states"][0][0].dim() == 2


def test_paths_that_are_narrower_than_the_new_tokens_end_there():
    fields = {"sequences": torch.tensor([[9, 1, 1, 1]]), "beam_indices": torch.tensor([[1]])}
    (record,) = split_by_input(fields | {"scores": tuple(torch.ones(3, 2, 2))}, 1, 1, 2, "chosen")[0].for_records()
    assert record["scores"] == [1, 0, 0]


@pytest.mark.parametrize("form", ["list", "tensor", "chosen"])
def test_a_single_step(form):
    fields = {"sequences": torch.tensor([[9, 1]]), "scores": (torch.ones(1, 2),)}
    (record,) = split_by_input(fields, 1, 1, 1, form)[0].for_records()
    close(record["scores"], [1] if form == "chosen" else [[1, 1]])


@pytest.mark.skipif(not within("4.52.0", "5.23.0"), reason="only these pass the fields on as `additional_outputs`")
def test_a_field_that_a_subclass_changes_stays_changed():
    def to_probabilities(outputs):
        outputs["additional_outputs"]["scores"] = outputs["additional_outputs"]["scores"].softmax(-1)

    def run():
        return editing(TEXT.build(), to_probabilities)("yes", max_new_tokens=2, **SCORED)[0]["scores"]

    assert_same_as_stock(run, "pipeline-metadata")


@mends(PATCH, faulty=not within("5.23.0"))
def test_fields_follow_the_candidates_that_a_subclass_reorders():
    assert_fields_follow_reordered_candidates(TEXT)


@pytest.mark.parametrize(
    ("value", "is_kept"),
    [
        (torch.ones(3), True),
        ((), False),
        ((None, torch.ones(2)), False),
        ((torch.ones(2, 3),), True),
        ((torch.ones(2, 3), torch.ones(2, 3)), True),
        ((torch.ones(2, 3), torch.ones(2, 4)), False),
        ((torch.ones(2, 3), None), False),
        ((torch.ones(1, 3), torch.ones(2, 4)), True),
        ((torch.ones(3, 3), torch.ones(2, 4)), True),
        (((None, None),), False),
    ],
)
def test_stock_gets_a_field_unless_it_would_fail_to_stack_it(value, is_kept):
    assert _stacks(value, rows=2) is is_kept


@pytest.mark.skipif(within("4.57.0"), reason="this search has left the library")
@mends(PATCH)
def test_a_subclass_gets_its_hidden_states_from_group_beams_without_the_borrowed_fields():
    pipe = editing(make_pipeline(), lambda _: None)
    (record,) = pipe("yes", **PLAIN, **GROUPS, output_hidden_states=True)
    assert list(record) == ["generated_text", "hidden_states"]


def test_near_miss_a_pipeline_on_tensorflow():
    def forward():
        pipe = make_pipeline()
        inputs = pipe.preprocess("yes")
        return sorted(on_tensorflow(pipe)._forward(inputs, **PLAIN, **SCORED))

    assert_stands_aside(result_or_error(forward), PATCH)

import pytest
import torch
from transformers import (
    LogitsProcessorList,
    RobertaConfig,
    RobertaForCausalLM,
    UnbatchedClassifierFreeGuidanceLogitsProcessor,
)

import genfix
from genfix import toys
from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE, cache_of, model_of, widths_of_passes
from tests.faults.caches.pictures import families
from tests.faults.multimodal.talks import FIRST, Talk
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    close,
    embedded,
    groups_fail_in_half,
    mends,
    since,
    within,
)
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

PATCH = "guidance-rows"
PROMPTS, NEGATIVES, SCALE, STEPS = [[5, 6, 7], [8, 9, 10]], [[11], [12, 13, 14]], 2.0, 4


def by_definition(model, prompt, negative, new):
    wanted, unwanted = (model(torch.tensor([ids + new])).logits[0, -STEPS - 1 : -1] for ids in (prompt, negative))
    return torch.lerp(unwanted.log_softmax(-1), wanted.log_softmax(-1), SCALE)


def guided(model, inputs, negatives, **options):
    if negatives:
        negative = toys.batch(model, *negatives)
        options |= {"negative_prompt_ids": negative["input_ids"]}
        options |= {"negative_prompt_attention_mask": negative["attention_mask"]}
    return model.generate(**inputs, **{"guidance_scale": SCALE, "max_new_tokens": STEPS, **SCORED, **options})


def assert_beams_follow_the_definition(model, output, negatives):
    each = len(output.sequences) // len(PROMPTS)
    for row, new in enumerate(output.sequences[:, -STEPS:].tolist()):
        steps = by_definition(model, PROMPTS[row // each], negatives[row // each], new)
        close(output.sequences_scores[row], steps[range(STEPS), new].mean())


@pytest.mark.parametrize("negatives", [None, [[11, 12], [13, 14]]])
def test_near_miss_one_row_for_each_input_keeps_its_bits(negatives):
    model = toys.random_model()
    assert_same_as_stock(lambda: guided(model, toys.batch(model, *PROMPTS), negatives, do_sample=True))


def test_near_miss_padding_before_a_negative_prompt_with_rotary_positions():
    model = toys.random_model("llama")
    assert_same_as_stock(lambda: guided(model, toys.batch(model, *PROMPTS), NEGATIVES), PATCH)


def test_near_miss_a_processor_that_took_its_first_steps_on_stock_goes_on_as_stock():
    model, ids = toys.random_model(eos=None), torch.tensor([[5, 6, 7, 8]])

    def second_step():
        processor = UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, model)
        with genfix.patched(only=[]):
            processor.get_unconditional_logits(ids[:, :3])
        return processor.get_unconditional_logits(ids)

    assert_same_as_stock(second_step)


@pytest.mark.parametrize(
    ("kind", "negatives", "options"),
    [
        ("gpt2", None, {}),
        ("gpt2", NEGATIVES, {"use_cache": False}),
        ("llama", NEGATIVES, {}),
        ("gpt2", NEGATIVES[:1], {"do_sample": True, "top_k": 0}),
    ],
)
@mends(PATCH)
def test_each_beam_is_guided_by_its_own_history(kind, negatives, options):
    model = toys.random_model(kind, eos=None)
    output = guided(model, toys.batch(model, *PROMPTS), negatives, num_beams=3, num_return_sequences=3, **options)
    assert_beams_follow_the_definition(model, output, (negatives or [prompt[-1:] for prompt in PROMPTS]) * 2)


@mends(PATCH)
def test_a_processor_that_the_user_made_follows_the_beams_too():
    model = toys.random_model(eos=None)
    own = LogitsProcessorList([UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, model, torch.tensor([[11]]))])
    options = {"guidance_scale": None, "logits_processor": own, "num_beams": 3, "num_return_sequences": 3}
    assert_beams_follow_the_definition(model, guided(model, toys.batch(model, *PROMPTS), None, **options), [[11]] * 2)


@mends(PATCH)
def test_samples_from_embeddings_get_their_inputs_negative_prompt():
    model = toys.random_model(eos=None)
    inputs = embedded(model, toys.batch(model, *PROMPTS))
    output = guided(model, inputs, NEGATIVES, do_sample=True, top_k=0, num_return_sequences=2)
    for row, new in enumerate(output.sequences.tolist()):
        close(torch.stack(output.scores)[:, row], by_definition(model, PROMPTS[row // 2], NEGATIVES[row // 2], new))


@pytest.mark.parametrize("negative", [[0, 0, 11, 12], [11, 12, 0, 0]])
@mends(PATCH)
def test_padding_of_the_negative_prompt_does_not_count(negative):
    model, ids = toys.random_model(eos=None), torch.tensor([negative])
    options = {"negative_prompt_ids": ids, "negative_prompt_attention_mask": (ids != 0).long()}
    output = guided(model, toys.batch(model, PROMPTS[0]), None, **options)
    close(torch.cat(output.scores), by_definition(model, PROMPTS[0], [11, 12], output.sequences[0, -STEPS:].tolist()))


def test_a_model_that_does_not_count_positions_from_zero():
    genfix.apply(PATCH)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model = RobertaForCausalLM(RobertaConfig(vocab_size=20, is_decoder=True, initializer_range=1.0, **sizes)).eval()
    ids = torch.tensor([[1, 1, 11, 12]])
    processor = UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, model, ids, (ids != 1).long())
    close(processor.get_unconditional_logits(ids)[:, -1], model(ids[:, 2:]).logits[:, -1])


@since("4.43.0")
@mends(PATCH, helped_by=["assisted-stop"])
def test_rejected_drafts_leave_the_history():
    model, prompt = toys.random_model(eos=None), [5, 6, 7, 8, 5]
    output = guided(model, toys.batch(model, prompt), [[11]], prompt_lookup_num_tokens=2)
    close(torch.cat(output.scores), by_definition(model, prompt, [11], output.sequences[0, -STEPS:].tolist()))


def test_a_wrong_number_of_negative_prompts_is_named():
    genfix.apply(PATCH)
    model = toys.random_model()
    with pytest.raises(ValueError, match="3 negative prompts for 2 rows"):
        guided(model, toys.batch(model, *PROMPTS), [[5], [6], [7]])


@groups_fail_in_half
@pytest.mark.skipif(within("4.57.0"), reason="group beam search has left the library")
@pytest.mark.parametrize("beams", [2, 3])  # With 2, one group's rows could pass for one input's beams.
@mends(PATCH)
def test_each_group_of_beams_is_guided_by_its_own_history(beams):
    model = toys.random_model(eos=None)
    options = {"num_beams": beams, "num_beam_groups": beams, "num_return_sequences": beams, "diversity_penalty": 50.0}
    output = guided(model, toys.batch(model, *PROMPTS), NEGATIVES, **options)
    assert_beams_follow_the_definition(model, output, NEGATIVES)


@families("qwen2.5-vl", "qwen3.5")
@mends(PATCH)
def test_the_negative_prompt_neither_takes_nor_replaces_the_offset_of_a_pictures_positions(family):
    def logprobs(row):
        inputs = encoded(FAMILIES[family], [spelled(FAMILIES[family], row)])
        return toy(family)(**inputs, use_cache=False).logits[0, -STEPS - 1 : -1].log_softmax(-1)

    row, negative = [5, -1, 9], torch.tensor([[0, 11, 12]])
    options = {"negative_prompt_ids": negative, "negative_prompt_attention_mask": (negative != 0).long()}
    output = guided(toy(family), encoded(FAMILIES[family], [spelled(FAMILIES[family], row)] * 2), None, **options)
    new = output.sequences[1, -STEPS:].tolist()
    close(torch.stack(output.scores)[:, 1], torch.lerp(logprobs([11, 12, *new]), logprobs(row + new), SCALE), 1e-3)


@pytest.mark.parametrize(
    "name", [pytest.param("mamba", marks=since("4.45.0")), pytest.param("bamba", marks=since("5.5.0"))]
)
@mends(PATCH)
def test_a_model_whose_cache_the_processor_cannot_go_on_from(name):
    model = toy(name)
    output = guided(model, toys.batch(model, *PROMPTS), [[11]])
    new = output.sequences[1, -STEPS:].tolist()
    close(torch.stack(output.scores)[:, 1], by_definition(model, PROMPTS[1], [11], new), 1e-3)


@since("4.49.0")
def test_a_model_that_keeps_its_state_in_its_layers_keeps_stocks_error():
    genfix.apply(PATCH)
    model = toy("recurrent_gemma")
    with pytest.raises(RuntimeError):
        guided(model, toys.batch(model, *PROMPTS), [[11]])


@families("llava", has_a_pass_without_pictures=True)
def test_beams_are_guided_unless_stock_would_mix_up_their_pictures(family):
    def run(row):
        return guided(toy(family), encoded(FAMILIES[family], [spelled(FAMILIES[family], row)]), None, **options)

    genfix.apply(PATCH)
    options = {"negative_prompt_ids": torch.tensor([[11]]), "num_beams": 2}
    assert len(run([5, -1, 9]).scores) == STEPS
    if within("5.19.0"):
        assert len(run([-2, 5, -1, 9]).scores) == STEPS
    else:
        with pytest.raises(RuntimeError):
            run([-2, 5, -1, 9])


@mends(PATCH)
def test_a_traced_processor_gets_the_positions_of_a_padded_negative_prompt():
    if not hasattr(torch.nn.Module(), "_forward_pre_hooks_with_kwargs"):
        pytest.skip("this torch has no hook that could add them")
    model, ids = toys.random_model(eos=None), torch.tensor([[0, 0, 11], [12, 13, 14]])
    processor = as_subclass(UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, model, ids, (ids != 0).long()))
    close(processor.get_unconditional_logits(ids)[0, -1], model(ids[:1, 2:]).logits[0, -1])


def test_columns_of_padding_are_not_fed():
    genfix.apply(PATCH)
    model, widths = toys.random_model(eos=None), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: widths.append(args[0].shape[1]))
    negative = torch.tensor([[0, 0, 11, 12]])
    options = {"negative_prompt_ids": negative, "negative_prompt_attention_mask": (negative != 0).long()}
    guided(model, toys.batch(model, PROMPTS[0]), None, **options)
    assert widths[:2] == [3, 2]


@since("4.43.0")
@mends(PATCH)
def test_beams_are_guided_beside_a_second_fault_as_stock_has_no_error_to_keep():
    model = model_of("llama")
    model.base_model.prompt_length = 2  # It passes for CPM-Ant's soft prompt, beside which a cache is misread.
    inputs = toys.batch(model, *PROMPTS)
    cache = cache_of(model, toys.batch(model, *(prompt for prompt in PROMPTS for _ in range(4))), 1)
    negatives = [[11]] * 4 + [[12]] * 4
    output = guided(model, inputs, negatives, num_beams=4, num_return_sequences=4, **{CACHE: cache})
    assert_beams_follow_the_definition(model, output, negatives[::4])


@pytest.mark.skipif(not within("4.45.0", "4.53.0"), reason="only here does Gemma 2 make a cache with no room")
@mends(PATCH, helped_by=["sliding-window-cache"])
def test_gemma_2_whose_own_cache_is_only_as_long_as_the_negative_prompt():
    model = model_of("gemma2", sliding_window=16)
    output = guided(model, toys.batch(model, PROMPTS[0]), NEGATIVES[1:])
    right = by_definition(model, PROMPTS[0], NEGATIVES[1], output.sequences[0, -STEPS:].tolist())
    close(torch.cat(output.scores), right, 1e-3)


def test_near_miss_one_step_with_one_negative_prompt_for_two_rows():
    model = toys.random_model()
    widths = []
    model.base_model.register_forward_hook(lambda _, __, output: widths.append(output[0].shape[:2]))
    assert_same_as_stock(lambda: guided(model, toys.batch(model, *PROMPTS), NEGATIVES[1:], max_new_tokens=1), PATCH)
    assert widths[: len(widths) // 2] == widths[len(widths) // 2 :]


@pytest.mark.skipif(not within("4.41.0", "4.50.0"), reason="only the old beam scorer runs past a stop string")
def test_stocks_error_stays_where_beams_would_run_past_a_stop_string():
    model = toys.random_model()
    with genfix.patched(skip=["scorer-stop-strings"]), pytest.raises(RuntimeError, match="Sizes of tensors"):
        guided(model, toys.batch(model, *PROMPTS), NEGATIVES[:1], num_beams=2, **toys.stop_string("sky is"))


@since("4.51.0")
@families("llava")
def test_stocks_error_stays_where_chunks_would_lose_a_picture(family):
    inputs = encoded(FAMILIES[family], [spelled(FAMILIES[family], [-1, 5, 6])])
    options = {"do_sample": True, "num_return_sequences": 2, "prefill_chunk_size": 30}
    with genfix.patched(only=PATCH), pytest.raises((RuntimeError, ValueError)):
        guided(toy(family), inputs, None, negative_prompt_ids=torch.tensor([[11]]), **options)


@since("4.49.0")
@mends(PATCH)
def test_a_negative_prompt_that_attends_both_ways_does_not_see_the_answer():
    talk, guided = Talk("paligemma"), {"guidance_scale": 2.0, "negative_prompt_ids": torch.tensor([[9, 4]])}
    both = talk.generate(FIRST, FIRST, **guided)
    with genfix.patched(only=[]):
        close(torch.stack(both.scores)[:, :1], torch.stack(talk.generate(FIRST, **guided).scores), 1e-3)


@since("4.45.0")
@pytest.mark.parametrize("name", ["mamba", "falcon_mamba", pytest.param("bamba", marks=since("5.4.0"))])
@mends(PATCH)
def test_one_row_of_a_recurrent_model(name):
    model = toy(name)
    output = guided(model, toys.batch(model, PROMPTS[0]), NEGATIVES[1:])
    right = by_definition(model, PROMPTS[0], NEGATIVES[1], output.sequences[0, -STEPS:].tolist())
    close(torch.cat(output.scores), right, 1e-3)


@since("4.43.0")
def test_near_miss_drafts_beside_a_subclass_with_a_state_of_its_own():
    class Own(UnbatchedClassifierFreeGuidanceLogitsProcessor):
        def __init__(self):
            pass

        def __call__(self, input_ids, scores):
            return scores

    model = toys.random_model()
    call = {"logits_processor": LogitsProcessorList([Own()]), "prompt_lookup_num_tokens": 2, "max_new_tokens": 3}
    assert_same_as_stock(lambda: model.generate(**toys.batch(model, PROMPTS[0] * 2), **call), PATCH)


@since("4.49.0")
def test_beams_do_not_read_the_negative_prompt_again():
    genfix.apply(PATCH)
    model = model_of("llama")
    widths = widths_of_passes(model)
    guided(model, toys.batch(model, *PROMPTS), [[11, 12], [13, 14]], num_beams=2)
    assert widths == [3, 2, *[1, 1] * (STEPS - 1)]


@pytest.mark.skipif(within("4.53.0"), reason="not every later release raises")
@mends(PATCH)
def test_the_error_of_an_encoder_decoder_names_the_cause():
    model = toy("bart")
    with pytest.raises(ValueError, match="negative prompt as its source"):
        guided(model, toys.batch(model, *PROMPTS), None)


def test_beams_read_the_negative_prompt_only_once():
    model = toys.random_model("llama", eos=None)
    widths = widths_of_passes(model)
    genfix.apply(PATCH)
    guided(model, toys.batch(model, *PROMPTS), [[11, 12], [13, 14]], num_beams=2)
    assert widths == [3, 2] + [1, 1] * (STEPS - 1)


@pytest.mark.skipif(not within("5.5.0", "5.9.0"), reason="only there does stock raise on this call")
def test_stocks_error_stays_beside_drafts_that_misread_the_cache():
    talk = Talk("qwen2-vl")
    inputs = talk.inputs([5, 12, 19, 5, 12, 19, 5])
    cache = talk.forward_cache_of([5, 12, 19, 5, 12, 19])
    talk.model.model.rope_deltas = torch.zeros(1, 1).long()
    options = {"guidance_scale": SCALE, "negative_prompt_ids": torch.tensor([[9, 4]]), "prompt_lookup_num_tokens": 3}
    genfix.apply()
    with pytest.raises(RuntimeError, match=r"Sizes of tensors|shapes cannot"):
        talk.model.generate(inputs["input_ids"][:, -1:], attention_mask=inputs["attention_mask"], **cache, **options)


@pytest.mark.skipif(not within("4.49.0", "5.0.0"), reason="only 4.x reads the ids in the place of the embeddings")
@mends(PATCH)
def test_ids_beside_their_own_embeddings_and_a_cache():
    model = model_of("llama")
    inputs = toys.batch(model, *PROMPTS)
    output = guided(model, {**inputs, **embedded(model, inputs), CACHE: cache_of(model, inputs, 1)}, [[11, 12]])
    for row, prompt in enumerate(PROMPTS):
        right = by_definition(model, prompt, [11, 12], output.sequences[row, -STEPS:].tolist())
        close(torch.stack(output.scores)[:, row], right, 1e-3)


@since("5.3.0")
def test_near_miss_a_processor_that_a_subclass_adds_beside_drafts():
    def add_guidance(self, *args, **call):
        guidance = UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, self, torch.tensor([[11, 12]]))
        return LogitsProcessorList([*type(self).__base__._get_logits_processor(self, *args, **call), guidance])

    def run():
        model = as_subclass(model_of("llama"), _get_logits_processor=add_guidance)
        inputs = toys.batch(model, PROMPTS[0])
        return model.generate(**inputs | embedded(model, inputs), prompt_lookup_num_tokens=2, max_new_tokens=2)

    assert_same_as_stock(run, PATCH)


@mends(PATCH)
def test_a_loop_of_the_users_own_swaps_its_rows_and_reads_no_token_twice():
    model = toys.random_model("llama", eos=None)
    processor, ids = UnbatchedClassifierFreeGuidanceLogitsProcessor(SCALE, model), torch.tensor([[8, 9], [5, 6]])
    right, widths = model(ids).logits[:, -1], widths_of_passes(model)
    processor.get_unconditional_logits(torch.tensor([[5], [8]]))
    close(processor.get_unconditional_logits(ids)[:, -1], right)
    assert widths == [1, 1]


@pytest.mark.skipif(not within("4.44.0", "4.45.0"), reason="only here can Gemma 2 be given the cache that it lacks")
@pytest.mark.parametrize(
    ("window", "widths_of_the_negative"), [(16, [3, 1, 1, 1]), (5, [3, 1, 1, 6]), (3, [3, 4, 5, 6])]
)
@mends(PATCH, helped_by=["sliding-window-cache", "sliding-window-mask"])
def test_gemma_2_reads_the_negative_prompt_again_only_past_its_window(window, widths_of_the_negative):
    model = model_of("gemma2", sliding_window=window)
    widths = widths_of_passes(model)
    output = guided(model, toys.batch(model, PROMPTS[0]), NEGATIVES[1:], use_cache=True)
    assert widths[1::2] == widths_of_the_negative
    right = by_definition(model, PROMPTS[0], NEGATIVES[1], output.sequences[0, -STEPS:].tolist())
    close(torch.cat(output.scores), right, 1e-3)


@pytest.mark.skipif(not within("4.44.0", "4.45.0"), reason="only here can Gemma 2 be given the cache that it lacks")
@mends(PATCH)
def test_gemma_2_with_beams_and_a_padded_negative_prompt():
    model = model_of("gemma2", sliding_window=16)
    assert_beams_follow_the_definition(
        model, guided(model, toys.batch(model, *PROMPTS), NEGATIVES, num_beams=2), NEGATIVES
    )


@pytest.mark.skipif(not within("4.44.0", "4.45.0"), reason="only here can Gemma 2 be given the cache that it lacks")
@mends(PATCH)
def test_gemma_2_with_a_layer_in_a_module_of_the_users():
    class Wrapped(torch.nn.Module):
        def __init__(self, layer):
            super().__init__()
            self.layer = layer

        def forward(self, *args, **kwargs):
            return self.layer(*args, **kwargs)

    model = model_of("gemma2", sliding_window=16)
    model.model.layers[1] = Wrapped(model.model.layers[1])
    output = guided(model, toys.batch(model, PROMPTS[0]), NEGATIVES[1:])
    right = by_definition(model, PROMPTS[0], NEGATIVES[1], output.sequences[0, -STEPS:].tolist())
    close(torch.cat(output.scores), right, 1e-3)

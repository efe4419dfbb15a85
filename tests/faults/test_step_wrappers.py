"""Wrappers that run at each step add no host synchronisation and no graph break, and change no input."""

import inspect

import pytest
import torch
import transformers
from transformers import GenerationConfig

import genfix
from genfix import toys
from genfix.faults.caches.static_cache_drafts.fix import _mask_of_a_single_token
from genfix.support.pipelines.stop_matcher import StopMatcher
from tests.support import DEVICE, assert_identical, needs_torch_2, since, within

ROWS, LENGTH, VOCABULARY = 4, 3, toys.WORD_COUNT


def seeded_model(**options):
    """The processor that generate() builds for a padded batch."""

    def build(_):
        model = toys.random_model()
        inputs = toys.batch(model, [5], [6, 7])
        call = {"input_ids_seq_length": 2, "encoder_input_ids": inputs["input_ids"], "model_kwargs": inputs}
        config = GenerationConfig(**options, num_beams=1)
        config._eos_token_tensor = None
        (processor,) = model._get_logits_processor(config, **call, prefix_allowed_tokens_fn=None, logits_processor=[])
        if isinstance(getattr(processor, "prompt_ignore_length", None), torch.Tensor):
            processor.prompt_ignore_length = processor.prompt_ignore_length.repeat_interleave(2)
        return processor

    return build


PROCESSORS = {
    "source penalty": lambda device: transformers.EncoderRepetitionPenaltyLogitsProcessor(
        1.5, torch.tensor([[5], [6]], device=device)
    ),
    "length decay": lambda _: transformers.ExponentialDecayLengthPenalty((0, 1.5), [2, 3], 1),
    "sequence bias": lambda _: transformers.SequenceBiasLogitsProcessor({(5, 5, 5, 6): 1.0}),
    "normalization": lambda _: transformers.LogitNormalization(),
    "padded repetition": seeded_model(repetition_penalty=1.5),
    "padded n-grams": seeded_model(no_repeat_ngram_size=2),
}


def on_meta_tensors(step, make_arguments):
    step(*make_arguments("meta"))  # Any read of a value raises.


def in_one_graph(step, make_arguments):
    arguments = make_arguments(DEVICE)
    expected = step(*arguments)
    torch.compiler.reset()
    assert_identical(torch.compile(step, fullgraph=True, backend="eager")(*arguments), expected)


def assert_no_worse_than_stock(check, step, make_arguments):
    genfix.apply()
    check(step, make_arguments)


each_check = pytest.mark.parametrize("check", [on_meta_tensors, in_one_graph])


@needs_torch_2
@each_check
@pytest.mark.parametrize("name", PROCESSORS)
def test_processors(check, name):
    def arguments(device):
        return (
            PROCESSORS[name](device),
            torch.full((ROWS, LENGTH), 5).to(device),
            torch.randn(ROWS, VOCABULARY).to(device),
        )

    assert_no_worse_than_stock(check, lambda processor, ids, scores: processor(ids, scores), arguments)


@pytest.mark.parametrize("name", PROCESSORS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_processors_keep_the_dtype_and_their_inputs(name, dtype):
    genfix.apply()
    ids, scores = torch.full((ROWS, LENGTH), 5), torch.randn(ROWS, VOCABULARY).to(dtype)
    before = ids.clone(), scores.clone()
    assert PROCESSORS[name](DEVICE)(ids, scores).dtype == dtype
    assert_identical((ids, scores), before)


@since("4.50.0")
@needs_torch_2
@each_check
def test_the_steps_of_beam_search(check):
    model = toys.random_model()
    methods = (
        model._get_top_k_continuations,
        model._update_finished_beams,
        model._beam_search_has_unfinished_sequences,
    )
    draw_names, update_names, unfinished_names = (list(inspect.signature(method).parameters) for method in methods)

    def arguments(device):
        state = {"sequences": torch.zeros(2, 2, 6).long(), "beam_indices": torch.full((2, 2, 5), -1).int()}
        state |= {"beam_scores": torch.full((2, 2), -1e9), "is_sent_finished": torch.zeros(2, 2).bool()}
        state |= {"next_token_hits_stopping_criteria": torch.eye(2, 4).bool(), "top_num_beam_mask": torch.arange(4) < 2}
        state |= {
            "is_early_stop_heuristic_unsatisfied": torch.ones(2, 1).bool(),
            "running_beam_scores": torch.zeros(2, 2),
        }
        state |= {"accumulated_log_probs": torch.randn(2, 2 * VOCABULARY)}
        state |= {"running_sequences": state["sequences"], "running_beam_indices": state["beam_indices"]}
        sizes = {
            "cur_len": 2,
            "decoder_prompt_len": 1,
            "max_length": 6,
            "num_beams": 2,
            "beams_to_keep": 4,
            "batch_size": 2,
        }
        options = {"vocab_size": VOCABULARY, "do_sample": True, "length_penalty": 1.0, "early_stopping": True}
        return ({name: value.to(device) for name, value in state.items()} | sizes | options,)

    def step(state):
        state = dict(state)
        drawn = model._get_top_k_continuations(**{name: state[name] for name in draw_names if name in state})
        # The drawn scores are random, so the rest of the step goes by fixed ones.
        _, state["topk_running_sequences"], state["topk_running_beam_indices"] = drawn
        state["topk_log_probs"] = state["accumulated_log_probs"][:, :4]
        for _ in range(2):
            updated = model._update_finished_beams(**{name: state[name] for name in update_names})
            _, state["beam_scores"], _, state["is_sent_finished"] = updated
        return state["beam_scores"], model._beam_search_has_unfinished_sequences(*[state[n] for n in unfinished_names])

    assert_no_worse_than_stock(check, step, arguments)


@needs_torch_2
@each_check
def test_the_stop_matcher(check):
    def arguments(device):
        return StopMatcher(toys.tokenizer(), ("a b",), torch.device(device)), torch.full((ROWS, LENGTH), 5).to(device)

    check(lambda matcher, ids: matcher(ids, None), arguments)


@since("4.41.0")
@needs_torch_2
@each_check
def test_stop_strings(check):
    def arguments(device):
        return transformers.StopStringCriteria(toys.tokenizer(), "sky is"), torch.full((ROWS, LENGTH), 5).to(device)

    assert_no_worse_than_stock(check, lambda criteria, ids: criteria(ids, None), arguments)


@needs_torch_2
@each_check
def test_guidance_under_beams(check):
    class Unconditional(torch.nn.Module):
        """The least that the processor asks of a model. A real one reads values, and would fail stock too."""

        def forward(self, input_ids, attention_mask, position_ids=None, **_):
            return transformers.modeling_outputs.CausalLMOutput(
                logits=input_ids[..., None] * input_ids.new_ones(VOCABULARY) * 1.0
            )

    def arguments(device):
        return torch.full((ROWS, LENGTH), 5).to(device), torch.randn(ROWS, VOCABULARY).to(device)

    model = Unconditional()

    def two_steps(ids, scores):
        processor = transformers.UnbatchedClassifierFreeGuidanceLogitsProcessor(2.0, model, ids, torch.ones_like(ids))
        return processor(ids, processor(ids[:, :-1], scores))

    assert_no_worse_than_stock(check, two_steps, arguments)


@needs_torch_2
@each_check
@pytest.mark.skipif(within("5.0.0"), reason="no patch wraps it from 5.0")
def test_preparing_an_encoder_decoders_inputs(check):
    model = toys.random_model("t5")

    def arguments(device):
        return torch.full((ROWS, 1), 5).to(device), torch.ones(ROWS, LENGTH).to(device)

    def step(ids, mask):
        positions = {"cache_position": torch.arange(1, device=ids.device)} if within("4.45.0") else {}
        return model.prepare_inputs_for_generation(ids, attention_mask=mask, **positions).get("attention_mask")

    assert_no_worse_than_stock(check, step, arguments)


@needs_torch_2
@each_check
def test_moving_on_from_a_prompt_of_one_embedding(check):
    model, outputs = toys.random_model(), transformers.modeling_outputs.CausalLMOutputWithPast()

    def arguments(device):
        return torch.ones(ROWS, 1, 16).to(device), torch.ones(ROWS, 1).to(device), torch.arange(1).to(device)

    def step(embeds, mask, positions):
        model_kwargs = {"inputs_embeds": embeds, "attention_mask": mask, "cache_position": positions}
        return model._update_model_kwargs_for_generation(outputs, model_kwargs)["attention_mask"]

    assert_no_worse_than_stock(check, step, arguments)


@since("5.24.0")
def test_the_mask_of_a_static_caches_empty_slots():
    def mask_on(device):
        layer = transformers.StaticLayer(max_cache_len=5)
        layer.update(*torch.ones(2, 2, 1, 2, 4, device=device))
        return _mask_of_a_single_token(layer, {"input_ids": torch.ones(2, 1, device=device)})["attention_mask"]

    assert mask_on("meta").is_meta  # Any read of a value would raise.
    assert mask_on(DEVICE).tolist() == [[1, 1, 1, 0, 0]] * 2

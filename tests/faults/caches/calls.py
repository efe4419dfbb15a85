"""Calls with options that may change only the speed, and their oracle: each row alone, in one pass with no cache."""

import inspect

import torch
import transformers

from genfix import toys
from genfix.toys.caches import without_compilation
from tests.support import SCORED, close, embedded, within

LONG, SHORT, STEPS = [5, 9, 14, 3, 11, 7, 20, 5, 9, 14], [17, 8, 13, 6, 4, 21, 17, 8], 5
OPTIONS = ("padded", "beams", "samples", "lookup", "assistant", "prefix", "whole", "chunks", "static", "embeds")
KINDS = {
    "llama": {},
    "gpt2": {},
    "mistral": {"sliding_window": 4},
    "gemma2": {"sliding_window": 4, "head_dim": 8, "query_pre_attn_scalar": 8},
    "cohere2": {"sliding_window": 4, "sliding_window_pattern": 2, "logit_scale": 1.0},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1, "use_mamba_kernels": False},
}
CACHE = "cache" if within("5.24.0") else "past_key_values"
_NEVER = toys.WORD_COUNT + 1  # Some releases need an EOS.


def model_of(kind, seed=0, **changes):
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    ids = {"vocab_size": toys.WORD_COUNT, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": None}
    own = {} if kind == "gpt2" else {"num_key_value_heads": 2, **KINDS[kind], **changes}
    config = transformers.CONFIG_MAPPING[kind](**sizes, **ids, **own, initializer_range=0.4, tie_word_embeddings=False)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    return without_compilation(model.requires_grad_(False).eval())


def cache_of(model, inputs, length):
    """A cache of the first `length` positions."""
    mask = inputs["attention_mask"][:, :length]
    first = {"attention_mask": mask, "position_ids": (mask.cumsum(1) - 1).clamp(min=0), "use_cache": True}
    cache = None
    if not within("4.56.0") and model.config.model_type != "jamba":
        cache = transformers.DynamicCache()
    if hasattr(model, "_get_initial_cache_position") and model.config.model_type == "jamba":
        cache = model.prepare_inputs_for_generation(inputs["input_ids"], cache_position=torch.arange(length))[CACHE]
    return model(inputs["input_ids"][:, :length], **first, **{CACHE: cache})[CACHE]


def generate(model, *options, **more):
    """The prompts, and what generate() returns for them."""
    prompts = [SHORT, LONG] if "padded" in options else [LONG]
    inputs = toys.batch(model, *prompts)
    call = {"max_new_tokens": STEPS, "do_sample": False, "eos_token_id": _NEVER, **SCORED}
    by_option = {
        "beams": lambda: {"num_beams": 2, "num_return_sequences": 2},
        "samples": lambda: {"do_sample": True, "top_k": 0, "num_return_sequences": 2},
        "lookup": lambda: {"prompt_lookup_num_tokens": 3},
        "assistant": lambda: {"assistant_model": model_of("llama", seed=1)},
        "prefix": lambda: {CACHE: cache_of(model, inputs, 5), "cache_implementation": None},
        "whole": lambda: {CACHE: cache_of(model, inputs, len(LONG)), "cache_implementation": None},
        "chunks": lambda: {"prefill_chunk_size": 3},
        "static": lambda: {"cache_implementation": "static"},
    }
    for option in (option for option in by_option if option in options):
        call |= by_option[option]()
    return prompts, model.generate(**embedded(model, inputs) if "embeds" in options else inputs, **call | more)


def assert_as_without_a_cache(model, *options, **more):
    prompts, output = generate(model, *options, **more)
    assert len(output.scores) == STEPS
    assert output.sequences.shape[1] == STEPS + ("embeds" not in options) * len(LONG)
    _assert_scores_of_one_pass(model, prompts, output)
    if not {"beams", "samples"} & set(options):
        assert torch.equal(output.sequences[:, -STEPS:], torch.stack(output.scores, 1).argmax(-1))


def assert_as_in_one_pass(model, prompt, twin=None, **options):
    """generate() goes on from this prompt with the scores of one pass over each returned row. Returns its output.

    `twin` makes those passes, if the call leaves a state on the model.
    """
    call = {"max_new_tokens": STEPS, "do_sample": False, "eos_token_id": _NEVER, **SCORED}
    output = model.generate(**toys.batch(model, prompt), **call | options)
    _assert_scores_of_one_pass(twin or model, [prompt], output)
    return output


def second_turn(model, first, more, at_first=None, **options):
    """Checks a turn of `more` tokens on the cache of a first call, and returns that cache and the turn's output."""
    earlier = model.generate(**toys.batch(model, first), max_new_tokens=3, do_sample=False, **SCORED, **at_first or {})
    name = "cache_params" if "cache_params" in inspect.signature(model.forward).parameters else CACHE
    prompt = earlier.sequences[0].tolist() + more
    return earlier[CACHE], assert_as_in_one_pass(model, prompt, **{name: earlier[CACHE]}, **options)


def new_tokens_alone(model, cached, new, **options):
    """A turn as a tokenizer gives it: only its own tokens, with a mask of their width."""
    cache = model.generate(**toys.batch(model, cached), max_new_tokens=1, **SCORED)[CACHE]
    cache = transformers.DynamicCache.from_legacy_cache(cache) if isinstance(cache, tuple) else cache
    call = {**toys.batch(model, new), CACHE: cache, "max_new_tokens": 2, **SCORED, **options}
    return cache, lambda: model.generate(**call)


def widths_of_passes(model):
    """A list that gains the width of each pass that runs to its end."""
    widths = []
    model.base_model.register_forward_hook(lambda _, __, output: widths.append(output[0].shape[1]))
    return widths


def _assert_scores_of_one_pass(model, prompts, output):
    each = len(output.sequences) // len(prompts)
    for row, new in enumerate(output.sequences[:, -STEPS:].tolist()):
        sources = output.beam_indices[row, :STEPS] if "beam_indices" in output else [row] * STEPS
        scores = torch.stack([step[source] for step, source in zip(output.scores, sources, strict=True)])
        alone = model(torch.tensor([prompts[row // each] + new]), use_cache=False).logits[0, -STEPS - 1 : -1]
        close(scores.log_softmax(-1), alone.log_softmax(-1), 1e-3)

"""Tells releases of transformers apart.

A probe of the code is better than a version number, because forks and development builds mix releases. Most probes read
a private name, so all of them are here. `is_before` is for a change that nothing in the code shows.
"""

import inspect
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from packaging.version import Version

from genfix.support.targets import TEXT_PIPELINE


def is_before(release: str) -> bool:
    import transformers

    return precedes(transformers.__version__, release)


@cache
def precedes(version: str, other: str) -> bool:
    return Version(version).release < Version(other).release


def is_within(first: str, fixed_in: str) -> bool:
    return not is_before(first) and is_before(fixed_in)


def has_vectorized_beam_search(model: Any) -> bool:
    """From 4.50, plain beam search works on tensors, and no longer uses `BeamSearchScorer`."""
    return hasattr(model, "_update_finished_beams")


def loads_old_modes_from_the_hub(model: Any) -> bool:
    """From 4.57, decoding modes such as group beam search are remote code."""
    return hasattr(model, "_get_deprecated_gen_repo")


def has_prefill_method(model: Any) -> bool:
    """From 5.0, the decoding loops run their first forward pass through `_prefill`."""
    return hasattr(model, "_prefill")


def passes_next_sequence_length(model: Any) -> bool:
    """From 5.3, the loops tell `prepare_inputs_for_generation` how many tokens are new, and not where they go."""
    return not hasattr(model, "_cache_dependant_input_preparation") and has_prefill_method(model)


def computes_cache_position(model: Any) -> bool:
    """Up to 5.3, the loops make a `cache_position` from the length of the cache."""
    return hasattr(model, "_get_initial_cache_position")


@cache
def checks_drafts_for_a_stop() -> bool:
    """Up to 5.17, assisted decoding calls the stopping criteria twice a round: on the draft, and on what it accepts."""
    from transformers.generation import utils

    return "is_done_candidate" in inspect.signature(utils._speculative_sampling).parameters


def has_drafts(call: Mapping[str, Any]) -> bool:
    """Whether a loop's arguments are those of `_assisted_decoding`, which gets `inputs_tensor` from 4.57."""
    return "candidate_generator" in call or "inputs_tensor" in call


def dynamic_cache_takes_a_config() -> bool:
    """From 4.56, `DynamicCache(config=...)` makes the kinds of layer that the model needs."""
    from transformers import DynamicCache

    return "config" in inspect.signature(DynamicCache).parameters


def cache_can_record_past(cache: Any) -> bool:
    """From 5.14, a cache can keep past states for `crop`, which then takes the number of tokens to remove."""
    return hasattr(cache, "activate_past_recording")


def layer_can_record_past(layer: Any) -> bool:
    """Sliding layers can from 5.15."""
    return hasattr(layer, "record_past")


def matches_stop_strings_by_byte(criteria: Any) -> bool:
    """`StopStringCriteria` does from 5.12."""
    return hasattr(criteria, "_get_stop_string_matching_mode")


def pipeline_resolves_generation_config(pipeline: Any, model: Any) -> bool:
    """From 4.52, the constructor of a generating pipeline merges its defaults, the model's and the caller's."""
    return getattr(pipeline, "_pipeline_calls_generate", False) and hasattr(model, "_prepare_generation_config")


def text_pipeline_reads_dict_outputs() -> bool:
    """From 4.49, the text-generation pipeline passes generate()'s other fields from `_forward` to `postprocess`."""
    return hasattr(sys.modules[TEXT_PIPELINE], "ModelOutput")


def hooks_take_kwargs(module: Any) -> bool:
    """From torch 2.0, a forward pre-hook can change the keyword arguments."""
    return hasattr(module, "_forward_pre_hooks_with_kwargs")


def prepares_position_ids(model: Any) -> bool:
    """From 5.2, generate() makes the `position_ids` of a model like Qwen-VL once, before its loop.

    That takes an override of `GenerationMixin`'s method. Qwen-Omni has none before 5.16, and makes them in each pass.
    """
    owners = (owner for owner in type(model).__mro__ if "_prepare_position_ids_for_generation" in vars(owner))
    return any(owner.__module__.startswith(("transformers.models.", "transformers_modules.")) for owner in owners)


def quantized_layer_follows_beams(layer: Any) -> bool:
    """From 5.19, a quantized layer keeps the order of the beams itself."""
    return hasattr(layer, "_pending_beam_idx")


def gemma_2_never_slides() -> bool:
    """On 4.48.0 and 4.48.1 it does not tell its cache of the window, and so raises past it."""
    return is_within("4.48", "4.48.2")


def misplaces_a_picture_after_the_cache() -> bool:
    """Up to 5.22, generate() gives it the positions of text, or the token types of only the new tokens."""
    return is_before("5.23")

"""`UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits` assumes one row that only grows.

Its cache for the negative prompt is not reordered with the beams, nor cropped after a rejected draft. The negative
prompt is not repeated for several rows, and a padded one gets wrong positions. Before each step, the patch reorders the
processor's `unconditional_context`, or else resets it so that stock prefills it again.
"""

import contextlib
import inspect
from functools import partial
from typing import Any, TypedDict

import torch
from torch import Tensor

from genfix.support.beams import runs_past_stop_strings
from genfix.support.cache.cache_state import cache_in, cached_length, sliding_flags
from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.default_processors import rows_per_input
from genfix.support.drafts import assistant_in, loop_has_draft_fault
from genfix.support.hits import hit
from genfix.support.model_state import (
    attends_to_the_whole_prompt,
    has_rotary_positions,
    is_prompt_tuned,
    keeps_state_in_modules,
    mishandles_accepted_drafts,
    owner_of_rope_deltas,
    skips_padding_in_its_positions,
    soft_prompt_length,
    text_config_of,
)
from genfix.support.multimodal.inputs import media_in
from genfix.support.multimodal.second_faults import HAS_RIGHT_POSITIONS
from genfix.support.ownership import Stock, runs_only_transformers
from genfix.support.padding import padding_first
from genfix.support.prompt_faults import call_has_a_second_fault
from genfix.support.proxies import shallow_replace
from genfix.support.switched_on import is_on
from genfix.support.versions import computes_cache_position, hooks_take_kwargs, is_before

# Keys in the processor's `unconditional_context`, which belongs to one call.
_HISTORY = "history"
_KEEPS_ERRORS = "has_a_second_fault"  # The patch corrects only what stock does not raise on.
_STANDS_ASIDE = "stands_aside"  # It corrects nothing, as any correction would end an error that must stay.


class _History(TypedDict):
    """A plain dict, so that a used processor's pickle needs no genfix."""

    negative_ids: Tensor | None
    negative_mask: Tensor | None
    needs_positions: bool
    beams: int | None  # None outside generate(), where any row may continue any other.
    takes_turns: bool  # Group beam search calls the processor once for each group.
    prompt_length: int
    previous: Any


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    processors = stock(self, **call)
    config = call["generation_config"]
    for processor in processors:
        if context := _unused_context(processor):
            # An assistant's call gets the main model's processor, and knows less of that call.
            context[_KEEPS_ERRORS] = context.get(_KEEPS_ERRORS) or _has_a_second_fault(self, call, context["input_ids"])
            if context[_KEEPS_ERRORS] and _has_another_calls_deltas(self, call):
                context[_STANDS_ASIDE] = True
            mask = context["attention_mask"]
            history = context.setdefault(_HISTORY, _new_history(processor, mask is not None and not mask.all()))
            # A recurrent layer masks padding only in a batch, and a prompt that attends both ways never does.
            if mask is not None and (history["needs_positions"] or attends_to_the_whole_prompt(self)):
                is_used = mask.any(dim=0)
                history["negative_ids"], history["negative_mask"] = context["input_ids"][:, is_used], mask[:, is_used]
            history["beams"] = config.num_beams or 1
            history["takes_turns"] = (getattr(config, "num_beam_groups", None) or 1) > 1
    return processors


def assisted_decoding(stock: Stock, self: Any, /, input_ids: Tensor, **call: Any) -> Any:
    for processor in call["logits_processor"] or ():
        if not (context := _unused_context(processor)):
            continue
        if _other_scores_may_raise(self, input_ids, call, context):
            context[_STANDS_ASIDE] = True
        elif loop_has_draft_fault(self, input_ids, call):
            context[_KEEPS_ERRORS] = True
            # Stock may raise as it gives Qwen-VL's negative prompt the positions of the whole prompt.
            context[_STANDS_ASIDE] = owner_of_rope_deltas(self) is not None
    return stock(self, input_ids, **call)


def _other_scores_may_raise(model: Any, input_ids: Tensor, call: dict[str, Any], context: dict[str, Any]) -> bool:
    """Whether stock raises on some drafts, or once they are accepted. Which those are depends on the scores."""
    if soft_prompt_length(model):  # PEFT loses the drafts, but a prefix does not from 5.14.
        is_wrong_after_its_cache = context.get(_KEEPS_ERRORS) and cached_length(cache_in(call))
        return bool(is_prompt_tuned(model) or is_wrong_after_its_cache or is_before("5.14"))
    if not is_before("4.46") or (assistant := assistant_in(call)) is None:
        return False
    return mishandles_accepted_drafts(assistant) and call["generation_config"].max_length > input_ids.shape[1] + 2


def unconditional_logits(stock: Stock, self: Any, input_ids: Tensor) -> Any:
    context = self.unconditional_context
    history = context.get(_HISTORY, context.get("genfix_history"))  # COMPATIBILITY: 0.1.0 used the second key.
    if getattr(getattr(self.model, "config", None), "is_encoder_decoder", False):
        return _with_an_explained_error(stock, self, input_ids)
    if not context["first_pass"] and (history is None or history["previous"] is None):  # Stock took the first steps.
        return stock(self, input_ids)
    # The negative prompt overwrites a state on the modules, with or without the patch.
    if context.get(_STANDS_ASIDE) or keeps_state_in_modules(self.model):
        return stock(self, input_ids)
    # Stock raises on Qwen-VL's offsets, and only `picture-positions` could have ended the second fault by now.
    if context.get(_KEEPS_ERRORS) and owner_of_rope_deltas(self.model) is not None and not HAS_RIGHT_POSITIONS.get():
        return stock(self, input_ids)
    # Beside a second fault, stock's errors stay. Its silent faults do not, as another patch may still mend that call.
    negatives = history and history["negative_ids"]
    if context.get(_KEEPS_ERRORS) and negatives is not None and len(negatives) != len(input_ids):
        return stock(self, input_ids)
    hit(__name__)
    if history is None:
        history = context[_HISTORY] = _new_history(self, context["attention_mask"] is not None)

    previous = history["previous"]
    if previous is None or input_ids.shape[1] < history["prompt_length"]:
        history["prompt_length"] = input_ids.shape[1]
    is_next_step = (
        previous is not None
        and input_ids.shape == (previous.shape[0], previous.shape[1] + 1)
        and len(context["attention_mask"]) == len(input_ids)
    )
    has_a_history = not context["use_cache"] or any(_is_usable(self.model, context.get(key)) for key in CACHE_KEYS)
    if context.get(_KEEPS_ERRORS) and is_next_step and not has_a_history:
        stock(self, input_ids)  # It raises where stock would. Otherwise the history is started over below.
        context[_KEEPS_ERRORS] = False
    if (
        history["takes_turns"]
        or not has_a_history
        or not (is_next_step and _reorder_history(context, self.model, history, input_ids))
    ):
        # At the first step, stock broadcasts the logits of a lone negative prompt. That is right, and cheaper.
        is_broadcast = previous is None and history["negative_ids"] is not None and len(history["negative_ids"]) == 1
        if hasattr(self.model, "config") and attends_to_the_whole_prompt(self.model) and not is_broadcast:
            # One pass would let the negative prompt see what was generated.
            _start_over(context, history, input_ids[:, : history["prompt_length"]])
            for end in range(history["prompt_length"], input_ids.shape[1]):
                stock(self, input_ids[:, :end])
        else:
            _start_over(context, history, input_ids[:1] if is_broadcast else input_ids)
    history["previous"] = input_ids

    if not history["needs_positions"]:
        return stock(self, input_ids)
    if runs_only_transformers(stock, self):
        return stock(shallow_replace(self, model=partial(_call_with_positions, self.model)), input_ids)
    if not hooks_take_kwargs(self.model):  # Before torch 2.0, no hook can add them.
        return stock(self, input_ids)
    with self.model.register_forward_pre_hook(partial(_add_positions, context), with_kwargs=True):
        return stock(self, input_ids)


def _with_an_explained_error(stock: Stock, processor: Any, input_ids: Tensor) -> Any:
    is_first = processor.unconditional_context["first_pass"]
    try:
        return stock(processor, input_ids)
    except (RuntimeError, ValueError) as error:
        if is_first or isinstance(error, torch.cuda.OutOfMemoryError):
            raise
        hit(__name__)
        raise ValueError(
            f"guidance_scale gives an encoder-decoder the negative prompt as its source, which fails: {error}"
        ) from error


def _has_a_second_fault(model: Any, call: dict[str, Any], negatives: Tensor | None) -> bool:
    prompts, model_kwargs = call.get("encoder_input_ids"), call.get("model_kwargs") or {}
    if not isinstance(prompts, Tensor):
        return False
    config = call["generation_config"]
    each = rows_per_input(config)
    stock_raises = negatives is not None and len(negatives) != len(prompts) * each
    chunks_lose_media = (
        getattr(config, "prefill_chunk_size", None) and media_in(model_kwargs) and not is_on("picture-chunks")
    )
    if stock_raises and (chunks_lose_media or runs_past_stop_strings(model, config)):
        return True
    return call_has_a_second_fault(model, call)


def _has_another_calls_deltas(model: Any, call: dict[str, Any]) -> bool:
    """Whether Qwen-VL's offsets are those of a smaller batch. Stock then raises on the negative prompt."""
    deltas, prompts = getattr(owner_of_rope_deltas(model), "rope_deltas", None), call.get("encoder_input_ids")
    return isinstance(deltas, Tensor) and isinstance(prompts, Tensor) and len(deltas) < len(prompts)


def _unused_context(processor: Any) -> dict[str, Any] | None:
    """The state of a guidance processor that has taken no step. A subclass may keep its state in another way."""
    context = getattr(processor, "unconditional_context", None)
    return (
        context
        if isinstance(context, dict) and context.get("first_pass") and _is_guidance_processor(processor)
        else None
    )


def _is_guidance_processor(processor: Any) -> bool:
    from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor

    return isinstance(processor, UnbatchedClassifierFreeGuidanceLogitsProcessor)


def _new_history(processor: Any, is_padded: bool) -> _History:
    context = processor.unconditional_context
    forward = getattr(processor.model, "forward", None)
    takes_positions = forward is not None and "position_ids" in inspect.signature(forward).parameters
    return {
        "negative_ids": context["input_ids"],
        "negative_mask": context["attention_mask"],
        "needs_positions": takes_positions and _needs_positions(processor.model, is_padded),
        "beams": None,
        "takes_turns": False,
        "prompt_length": 0,
        "previous": None,
    }


def _needs_positions(model: Any, is_padded: bool) -> bool:
    if owner_of_rope_deltas(model) is not None:  # The model would use the prompt's `rope_deltas`, or overwrite them.
        return True
    text = text_config_of(model)
    if getattr(text, "model_type", None) == "bamba" and not computes_cache_position(model):
        return True  # It would count from 0 at each step.
    if skips_padding_in_its_positions(model):
        return False
    # Left padding shifts all positions equally. Rotary positions are then right, and must stay bit for bit the same.
    return is_padded and not (has_rotary_positions(text) or hasattr(text, "rotary_dim"))


def _is_usable(model: Any, cache: Any) -> bool:
    """Whether the negative prompt's cache can take another step.

    Some recurrent models return none under this name, and a pure Mamba would multiply one token by the whole mask.
    Mamba 2 does so only before 5.25.
    """
    if cache is None:
        return False
    # The model makes this cache with no free slot. Only a sliding layer can make room, by dropping its first token.
    if type(cache).__name__ == "HybridCache" and not all(sliding_flags(cache)):
        return False
    if hasattr(cache, "linear_cache") and not cache.get_seq_length():  # MiniMax counts its tokens in its first layer.
        return False
    # Early 5.x releases have such layers, but no `is_linear`.
    by_type = [type(layer).__name__ == "LinearAttentionLayer" for layer in getattr(cache, "layers", ())]
    are_linear = getattr(cache, "is_linear", None) or by_type or [False]
    is_mamba_1 = all(are_linear) and getattr(text_config_of(model), "model_type", None) in ("mamba", "falcon_mamba")
    return not (is_mamba_1 or (all(are_linear) and is_before("5.25")))


def _start_over(context: dict[str, Any], history: _History, input_ids: Tensor) -> None:
    """Set up a first pass over each row's negative prompt and all that the row has generated."""
    start = history["prompt_length"]
    ids = (
        input_ids[:, :start][:, -1:] if history["negative_ids"] is None else _expand(history["negative_ids"], input_ids)
    )
    if history["negative_mask"] is None:
        mask = torch.ones_like(ids, dtype=torch.long)
    else:
        mask = _expand(history["negative_mask"], input_ids)
        order = padding_first(mask)
        ids, mask = ids.gather(1, order), mask.gather(1, order)
    if input_ids.shape[1] > start:
        ids = torch.cat([ids, input_ids[:, start:]], dim=1)
        mask = torch.nn.functional.pad(mask, (0, input_ids.shape[1] - start), value=1)
    context.update({key: None for key in CACHE_KEYS if key in context})
    context.update(input_ids=ids, attention_mask=mask, first_pass=True)


def _expand(prompts: Tensor, input_ids: Tensor) -> Tensor:
    rows = input_ids.shape[0]
    if rows % prompts.shape[0]:
        raise ValueError(
            f"guidance_scale got {prompts.shape[0]} negative prompts for {rows} rows; give one, or one for each input"
        )
    return prompts.to(input_ids.device).repeat_interleave(rows // prompts.shape[0], dim=0)


def _reorder_history(context: dict[str, Any], model: Any, history: _History, input_ids: Tensor) -> bool:
    """Reorder the history as the rows were reordered. False if that cannot be done."""
    rows = input_ids.shape[0]
    group = history["beams"] or rows // (1 if history["negative_ids"] is None else history["negative_ids"].shape[0])
    if group > 1:
        try:
            _reorder(context, model, _parents(history, group, input_ids))
        except Exception:  # Some caches have no way to do it.
            return False
    return True


def _parents(history: _History, group: int, input_ids: Tensor) -> Tensor:
    """For each row, a row of the previous step that it continues. Equal rows are interchangeable."""
    rows, previous = input_ids.shape[0], history["previous"]
    start = max(history["prompt_length"] - 1, 0)
    now, then = (torch.unflatten(ids[:, start:], 0, (rows // group, group)) for ids in (input_ids[:, :-1], previous))
    continues = (now[:, :, None] == then[:, None]).all(dim=-1)
    first_of_group = torch.arange(0, rows, group, device=input_ids.device)[:, None]
    return (continues.int().argmax(dim=-1) + first_of_group).flatten()


def _reorder(context: dict[str, Any], model: Any, parents: Tensor) -> None:
    for key in ("input_ids", "attention_mask"):
        context[key] = _rows_of(context[key], parents)
    for key in CACHE_KEYS:
        if context.get(key) is not None:
            context[key] = _reorder_cache(context[key], model, parents)


def _reorder_cache(cache: Any, model: Any, parents: Tensor) -> Any:
    if hasattr(cache, "reorder_cache"):
        cache.reorder_cache(parents)
        return cache
    if hasattr(model, "_reorder_cache"):  # It knows the layout of the model's tuples.
        with contextlib.suppress(NotImplementedError):
            return model._reorder_cache(cache, parents)
    return _rows_of(cache, parents)


def _rows_of(value: Any, rows: Tensor) -> Any:
    if isinstance(value, Tensor):
        return value.index_select(0, rows.to(value.device))
    return type(value)(_rows_of(part, rows) for part in value)


def _call_with_positions(model: Any, input_ids: Tensor, **options: Any) -> Any:
    return model(input_ids, position_ids=_positions(model, input_ids, options["attention_mask"]), **options)


def _add_positions(context: dict[str, Any], model: Any, args: Any, options: dict[str, Any] | None = None) -> Any:
    """A forward pre-hook. Other threads' passes reach it too, and have no `options` while it is being removed."""
    if options and options.get("attention_mask") is context["attention_mask"]:
        return args, {"position_ids": _positions(model, args[0], options["attention_mask"]), **options}
    return None


def _positions(model: Any, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
    positions = (attention_mask.long().cumsum(dim=1) - 1).clamp(min=0)[:, -input_ids.shape[1] :]
    # Models like RoBERTa reserve a position for padding, and count from the next one.
    table = getattr(getattr(getattr(model, "base_model", None), "embeddings", None), "position_embeddings", None)
    reserved: int | None = getattr(table, "padding_idx", None)
    return positions if reserved is None else positions + reserved + 1

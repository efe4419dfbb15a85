"""Runs a drawn call of `generate()`, after filling its cache, and then the next turn on that cache."""

import datetime
import functools
import inspect
import uuid
from collections import deque
from contextlib import contextmanager
from unittest import mock

import torch
import transformers

from genfix import toys
from genfix.support.cache.cache_state import cache_in
from genfix.support.model_state import text_config_of
from genfix.support.recurrent_models import is_recurrent
from genfix.toys.caches import FIRST_SPECIAL, lossless_quantized_cache
from genfix.toys.multimodal_calls import encoded, padded, spelled
from tests.faults.caches.calls import CACHE
from tests.support import within
from tools.search.foreign import use_added_attributes
from tools.search.models.inputs import as_text, family_of
from tools.search.models.toys import adapted, toy_of
from tools.search.outcomes import NotRunnable

tokenizer = functools.cache(toys.tokenizer)
_ROOM, _MOST_PASSES = 72, 500
_NEXT_TURN = {"max_new_tokens": 4, "return_dict_in_generate": True, "output_scores": True}
_CHECKPOINTS_OWN = {"do_sample": True, "num_beams": 2, "repetition_penalty": 1.2}
_DEFAULTS = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0}


class StopAt(transformers.StoppingCriteria):
    def __init__(self, length, *, remembers=False):
        self._length, self._remembers, self._has_stopped = length, remembers, False

    def __call__(self, input_ids, scores, **_):
        self._has_stopped = input_ids.shape[1] >= self._length or (self._remembers and self._has_stopped)
        return torch.full((len(input_ids),), self._has_stopped)


class StopAtWithAQueue(transformers.StoppingCriteria):
    def __init__(self, length):
        self._length, self._stops = length, deque()

    def __call__(self, input_ids, scores, **_):
        if input_ids.shape[1] >= self._length:
            self._stops.append(input_ids.shape[1])
        return torch.full((len(input_ids),), bool(self._stops))


class StopAtWithAHelper(transformers.StoppingCriteria):
    """A copy of it would share its memory."""

    def __init__(self, length):
        self._helper = StopAt(length, remembers=True)

    def __call__(self, input_ids, scores, **_):
        return self._helper(input_ids, scores)


class StopAtWithARequest(StopAt):
    """It has no memory, and holds much that cannot be copied or read whole."""

    def __init__(self, length):
        super().__init__(length)
        self._request = {"id": uuid.UUID(int=1), "ids": [*range(600)], "time": datetime.date.min}


def stop_in_a_closure(length):
    has_stopped = False

    def stop(input_ids, scores, **_):
        nonlocal has_stopped
        has_stopped = has_stopped or input_ids.shape[1] >= length
        return torch.full((len(input_ids),), has_stopped)

    return stop


_STOPS = {
    False: StopAt,
    True: functools.partial(StopAt, remembers=True),
    "in a closure": stop_in_a_closure,
    "in a queue": StopAtWithAQueue,
    "in a helper": StopAtWithAHelper,
    "nothing, beside a request": StopAtWithARequest,
    "in a list": lambda length: transformers.StoppingCriteriaList([StopAt(length, remembers=True)]),
}


class Streamer(transformers.TextIteratorStreamer):
    def __init__(self):
        super().__init__(tokenizer(), skip_prompt=True, clean_up_tokenization_spaces=True)
        self.tokens = []

    def put(self, value):
        self.tokens += [] if self.next_tokens_are_prompt else value.flatten().tolist()
        super().put(value)


def allowed_tokens(modulus, index):
    return [token for token in range(2, 30) if token % modulus == index % modulus]


def run(program, recorder, foreign):
    base, family = foreign.adopt(toy_of(program)), family_of(program)
    model, tokens_read = adapted(base, program["adapter"]), _count_tokens(base)
    base.config.output_hidden_states = program["records_its_layers"]
    sides = ("right", "left") if base.config.is_encoder_decoder else ("left", "right")
    side = {"usual": sides[0], "other side": sides[1], "gap": "gap"}[program["padding"]]
    rows, plan = padded([spelled(family, row) for row in program["rows"]], side), program["cache"]
    # Drafts take only one row, which may come from a batch. In a window, a gap takes a place that the oracle lacks.
    if side == "gap" and len(rows) == 1 and not getattr(text_config_of(base), "sliding_window", None):
        (row,) = program["rows"]
        rows[0].insert(len(spelled(family, row[: len(row) // 2])), (0, None))
    inputs, cache, read = encoded(family, rows), {}, rows
    if plan:
        # A model with a state may need no positions, and the first pass with drafts feeds all the ids.
        has_drafts = program["options"].keys() & {"assistant_model", "prompt_lookup_num_tokens"}
        feeds_all = bool(has_drafts) and is_recurrent(base) and within("5.26.0")
        inputs, cache, read = _with_a_cache(model, base, family, rows, plan, feeds_all_ids=feeds_all)
    shapes = _note_shapes(base)
    written_after = inputs["input_ids"][:, : 0 if program["form"] == "embeds" else None]
    if base.config.is_encoder_decoder:
        written_after = torch.ones(len(rows), 1).long()
    if program["form"] != "ids":
        ids = inputs.pop("input_ids") if program["form"] == "embeds" else inputs["input_ids"]
        inputs["inputs_embeds"] = base.get_input_embeddings()(ids)

    def judged(inputs, options, rows, written_after):
        arguments = _arguments(program, model, options, written_after.shape[1])
        tokens_read.clear()
        shapes.clear()

        def costs():  # Without the scores, stock may have the right tokens by luck.
            return {"tokens": [*tokens_read], "cache": [_size_of(cache)]} if "output_scores" in options else {}

        def call():
            with _noting_draws() as draws:
                output = model.generate(**inputs, **cache, **arguments)
            if plan and plan["asks_for_attributes"] and cache:
                use_added_attributes(*cache.values())
            fields = {"sequences": output} if isinstance(output, torch.Tensor) else output
            kept = {name: fields[name] for name in ("sequences", "scores", "beam_indices") if name in fields}
            if "beam_indices" in kept:
                kept["draws"] = draws[-len(kept["scores"]) :]  # An override may have run the search twice.
            assert not _replaced_methods(base), "the call has left a wrapper on a layer"
            streamer = arguments.get("streamer")
            kept |= {"streamed": streamer and streamer.tokens, "text": streamer and "".join(streamer)}
            return {**kept, "rows": rows, "written_after": written_after, "options": options}

        return recorder.call(call, costs, lambda: [*tokens_read, *shapes])["sequences"]

    sequences = judged(inputs, program["options"], read, written_after)
    is_one_chat = len(sequences) == 1 and "num_beams" not in program["options"] and program["form"] == "ids"
    is_one_chat &= (program["override"] or [None])[0] != "edits"  # An edited answer no longer matches the cache.
    if cache and plan["next_turn"] and is_one_chat and plan["given"] == "whole" and program["source"] == "call":
        answer = sequences[0, len(rows[0]) :].tolist()
        # A sample can have any token, and Mllama's toy gives a meaning to only one of the special ones.
        special = (
            family.tokens_of(1) if program["model"] == "mllama" else range(FIRST_SPECIAL, max(answer, default=0) + 1)
        )
        if all(token and token not in special for token in answer):
            takes_another = family.has_media and program["model"] != "mllama"  # Its toy has room for one picture.
            picture = [-7] * (takes_another and plan["next_turn"] == "with a picture")
            chat = [rows[0] + spelled(family, [*answer, 11, *picture, 8])]
            inputs = encoded(family, chat, pictures_from=0 if plan["old_pictures"] else len(rows[0]))
            options = program["options"] if plan["next_turn"] == "alike" else _NEXT_TURN
            judged(inputs, options, chat, inputs["input_ids"])


def _with_a_cache(model, base, family, rows, plan, *, feeds_all_ids):
    """The inputs, the cache as an argument, and the rows that the two stand for."""
    width = len(rows[0])
    cached = {"half": width // 2, "all but one": 1}.get(plan["lacks"]) if isinstance(plan["lacks"], str) else None
    cached = max(width - plan["lacks"] if cached is None else cached, 1)
    while cached < width and any(_is_inside_a_picture(family, row, cached) or not row[cached - 1][0] for row in rows):
        cached += 1
    start = [(row + as_text([11, 8]))[:cached] for row in rows]
    takes_params = "cache_params" in inspect.signature(base.forward).parameters
    name, cache = "cache_params" if takes_params else CACHE, _empty_cache(base, plan["class"], len(rows), width)
    if cache is not None:
        model.generation_config.cache_implementation = None
    if cache is not None and plan.get("is_a_subclass"):
        cache.__class__ = type(f"Own{type(cache).__name__}", (type(cache),), {})
    if plan["filled_by"] == "forward" and model is base:
        cache = _filled_by_forward(base, encoded(family, start), name, cache)
    elif plan["filled_by"]:
        given = {} if cache is None else {name: cache}
        # The limit leaves room in a cache of fixed size, and the criterion ends the call at once.
        ends = {"max_new_tokens": _ROOM - cached, "stopping_criteria": transformers.StoppingCriteriaList([StopAt(0)])}
        cache = model.generate(**encoded(family, start), **given, **ends, return_dict_in_generate=True).get(CACHE)
    is_unused = type(cache).__name__.endswith("StaticCache") and not cache.get_seq_length()
    # Some models keep their past elsewhere.
    if cache is None or (plan["filled_by"] and (is_unused or not _size_of(cache))):
        return encoded(family, rows), {}, rows
    model.generation_config.cache_implementation = None
    if not plan["filled_by"]:
        return encoded(family, rows), {name: cache}, rows
    if plan["other_call_between"]:
        model.generate(
            **encoded(family, [spelled(family, [-9, -8, 7][2 * (not family.has_media) :])]), max_new_tokens=1
        )

    is_whole = plan["given"] == "whole" or cached >= width
    pictures_from = 0 if plan["old_pictures"] and is_whole else cached
    inputs = encoded(family, rows, 0 if is_whole else cached, pictures_from)
    if is_whole:
        return inputs, {name: cache}, rows
    mask = encoded(family, rows)["attention_mask"]
    is_a_repeat = any(row[cached:] == row[: width - cached] for row in rows)
    if plan["given"] in ("new with a full mask", "new with both"):
        inputs["attention_mask"] = mask
    if plan["given"] == "new with both" and hasattr(base, "_get_initial_cache_position"):
        inputs["cache_position"] = torch.arange(cached, width)
    elif plan["given"] in ("new with positions", "new with both") and not family.has_media:
        inputs["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)[:, cached:]
    elif plan["given"] != "new with a full mask" and ((width > 2 * cached and not feeds_all_ids) or is_a_repeat):
        raise NotRunnable("ids that are longer than the cache, or that repeat it, are the whole prompt to anyone")
    return inputs, {name: cache}, rows


def _is_inside_a_picture(family, row, place):
    """Where pictures attend both ways, two with no token between them count as one."""
    types = family.by_token(torch.tensor([[token for token, _ in row[place - 1 : place + 1]]])).get("token_type_ids")
    if types is not None and types.all():
        return True
    return any(
        picture and start + len(family.tokens_of(picture)) > place for start, (_, picture) in enumerate(row[:place])
    )


def _empty_cache(model, kind, rows, width):
    if kind == "the model's":
        return None
    is_made_by_config = "config" in inspect.signature(transformers.DynamicCache).parameters
    if not (model._supports_default_dynamic_cache() and (is_made_by_config or not getattr(model, "_is_stateful", 0))):
        return None
    if kind == "quantized":
        is_plain = model.config.model_type in ("llama", "gpt2") and within("4.42.0")
        return lossless_quantized_cache(model.config.num_hidden_layers, residual_length=3) if is_plain else None
    if kind == "static":
        sizes = {} if within("4.56.0") else {"max_batch_size": rows, "device": model.device, "dtype": model.dtype}
        text = getattr(model.config, "text_config", model.config)
        if width % 2:  # About half of the programs pass the config by position.
            return transformers.StaticCache(text, max_cache_len=_ROOM, **sizes)
        return transformers.StaticCache(config=text, max_cache_len=_ROOM, **sizes)
    has_a_state = getattr(model, "_is_stateful", False) or hasattr(model.config, "conv_L_cache")
    if is_made_by_config and (kind == "dynamic" or has_a_state):
        return transformers.DynamicCache(config=model.config)
    return transformers.DynamicCache()


def _filled_by_forward(model, inputs, name, cache):
    takes = inspect.signature(model.forward).parameters
    # Before 5.0, models like RoBERTa take their positions from the pad token, in generate() too.
    counts_by_itself = hasattr(getattr(model.base_model, "embeddings", None), "padding_idx") and not within("5.0.0")
    counts_by_itself |= model.config.model_type in ("exaone4_5", "hyperclovax_vision_v2", "kosmos-2.5", "ovis2_5")
    has_a_grid = inputs.keys() & {"image_grid_thw", "video_grid_thw"}
    has_3d_positions = has_a_grid and any(hasattr(part, "get_rope_index") for part in model.modules())
    if "position_ids" in takes and not has_3d_positions and not counts_by_itself and not inputs["attention_mask"].all():
        inputs["position_ids"] = (inputs["attention_mask"].cumsum(1) - 1).clamp(min=0)
        inputs["position_ids"] += model.config.model_type == "paligemma"  # Its generate() counts from 1.
    return model(**inputs, **{name: cache}, use_cache=True).get(name, cache)


def _arguments(program, model, options, prompt_length):
    """The call's arguments. Options that come from the checkpoint are set on the model."""
    options, arguments = dict(options), {}
    if options.pop("inputs_embeds", ...) is None and program["form"] == "ids":
        arguments["inputs_embeds"] = None
    if "stop_at" in options:
        stop = _STOPS[options.pop("stop_remembers", False)](prompt_length + options.pop("stop_at"))
        arguments["stopping_criteria"] = transformers.StoppingCriteriaList([stop])
    if "stop_strings" in options:
        arguments["tokenizer"] = tokenizer()
    if options.pop("streamer", None):
        arguments["streamer"] = Streamer()
    if modulus := options.pop("allowed", None):
        arguments["prefix_allowed_tokens_fn"] = lambda index, _: allowed_tokens(modulus, index)
    if negative := options.pop("negative", None):
        ids = torch.tensor(negative[: len(program["rows"])])
        arguments |= {"negative_prompt_ids": ids, "negative_prompt_attention_mask": (ids != 0).long()}
    if which := options.pop("assistant_model", None):
        arguments["assistant_model"] = assistant = toy_of(program, seed=int(which != "twin"))
        drafting = {"num_assistant_tokens": 4, "assistant_confidence_threshold": 0.0}
        vars(assistant.generation_config).update(drafting)
    if program["source"] == "call":
        return {**arguments, **options}
    if program["source"] == "checkpoint":
        for owner in _owners_of_a_config(model):
            owner.generation_config.update(**options)
        return arguments
    if program["source"] == "config over the checkpoint":
        for owner in _owners_of_a_config(model):
            owner.generation_config.update(**_CHECKPOINTS_OWN)
        options = _DEFAULTS | options
    ids = {name: getattr(model.generation_config, f"{name}_token_id") for name in ("pad", "bos", "decoder_start")}
    options |= {f"{name}_token_id": value for name, value in ids.items()}
    return {**arguments, "generation_config": transformers.GenerationConfig(**options)}


def _owners_of_a_config(model):
    """BLIP-2 leaves generate() to its language model, which reads its own config."""
    return [model, model.language_model] if hasattr(model, "qformer") else [model]


def _count_tokens(model):
    """A list that gains the number of positions of each whole pass through the model."""
    counts = []

    def count(_, __, output):
        states = output if isinstance(output, torch.Tensor) else output[0]
        counts.append(states.shape[:-1].numel())

    # The hook must lie beneath the head, whose logits may be only those of the last position.
    owner = (
        getattr(model, "language_model", model) if model.base_model is model and not hasattr(model, "model") else model
    )
    (getattr(owner, "model", owner) if owner.base_model is owner else owner.base_model).register_forward_hook(count)
    return counts


def _note_shapes(model):
    """A list that gains, for each pass, the shape of its logits and the size of the cache that it has attended to."""
    shapes = []

    def note(_, __, inputs, output):
        assert len(shapes) < _MOST_PASSES, "the call never ends"
        shapes.append((output[0].shape, _size_of(cache_in(inputs, any_name=True))))

    model.register_forward_hook(note, with_kwargs=True)
    return shapes


@contextmanager
def _noting_draws():
    """A list that gains the width and the result of each random choice, which beam sampling's scores do not show."""
    draws, multinomial = [], torch.multinomial

    def noted_multinomial(weights, *args, **kwargs):
        drawn = multinomial(weights, *args, **kwargs)
        draws.append((weights.shape[-1], drawn))
        return drawn

    with mock.patch("torch.multinomial", noted_multinomial):
        yield draws


def _replaced_methods(model):
    return [part for part in model.modules() if inspect.isfunction(vars(part).get("forward"))]


def _size_of(value):
    if isinstance(value, torch.Tensor):
        return value.numel()
    if isinstance(value, dict | list | tuple):
        return sum(map(_size_of, value.values() if isinstance(value, dict) else value))
    is_a_part = "Cache" in type(value).__name__ or "Layer" in type(value).__name__
    return _size_of(vars(value)) if is_a_part else 0

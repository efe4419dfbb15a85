"""Calls of the pipelines that write text, with each option from any source. The oracle is `generate()` on one input."""

import copy
import io
import math
from contextlib import contextmanager
from functools import cache

import torch
import transformers

from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from tests.faults import pipelines as tasks
from tests.harm.neighbours import replaced
from tests.support import within
from tools.search.foreign import override
from tools.search.models.toys import twin_of
from tools.search.outcomes import Grade
from tools.search.programs.containers import CONTAINERS, results_of

MODULES = ("transformers.pipelines.", "transformers.generation.configuration_utils")
_TASKS = {task.name: task for task in tasks.ALL if task.exists and task is not tasks.TRANSLATION}
_TASKS["text-generation on gpt2"] = tasks.TEXT
_COMMON = [name for name in _TASKS if name.startswith(("text-generation", "image-text", "summar"))]
# The pipelines' 256 new tokens and a model's positions are scaled down with the models.
_DEFAULT_LENGTH, _POSITIONS = 10, 24
_MARK, _LAST_WORD = toys.token("STOP"), toys.token("five")
_STOP = "one"
_ANYWHERE = {
    "do_sample": [False, True],
    "temperature": [0.5, 0.0],
    "num_beams": [2, 1],
    "num_return_sequences": [2],
    "max_new_tokens": [3, 6, _DEFAULT_LENGTH, 23],
    "max_length": [9, 16, 30],
    "min_new_tokens": [2, 9],
    "min_length": [12],
    "repetition_penalty": [1.5],
    "prompt_lookup_num_tokens": [2],
    "return_dict_in_generate": [True],
    "use_cache": [False],
    "stop_strings": [[_STOP]],
}
_WEIGHTED = [*_ANYWHERE, "do_sample", "num_beams", "num_return_sequences", "max_length", "max_length", "min_new_tokens"]
# The first source that gives an option wins.
_SOURCES = ("call", "assignment", "constructor", "task", "checkpoint")
_OF_THE_CALL = [
    {},
    {},
    {},
    {"streamer": True},
    {"stop_sequence": _STOP},
    {"return_full_text": False},
    {"return_tensors": False},
    {"truncation": True},
]
# How a subclass's own input holds one prompt.
_OWN_INPUTS = {"file": (io.StringIO, io.StringIO.read), "tuple of words": (lambda text: tuple(text.split()), " ".join)}


def drawn(draw, _):
    name = draw(draw([_COMMON, list(_TASKS)]))
    options = {source: {} for source in _SOURCES}
    if draw([False, True]):
        options[draw(["call", "constructor", "checkpoint"])]["do_sample"] = False
    for _ in range(draw([2, 1, 3, 4])):
        option, source = draw(_WEIGHTED), draw(["call", "call", *_SOURCES[1:] * 1])
        options[source][option] = draw(_ANYWHERE[option])
    if any("num_return_sequences" in given for given in options.values()):  # Some source must allow for them.
        options[draw(["checkpoint", "constructor", "call", "task"])] |= draw(
            [{"num_beams": 2}, {"do_sample": True}, {}]
        )
    more = draw(_OF_THE_CALL) if _TASKS[name] in (tasks.TEXT, *tasks.MULTIMODAL_CHATS) else {}
    if _TASKS[name] in tasks.MULTIMODAL_CHATS and not within("4.50.0"):  # That pipeline has no such parameter yet.
        more = {name: value for name, value in more.items() if name != "stop_sequence"}
    if _TASKS[name] is tasks.TEXT and draw([False] * 7 + [True]):
        more = {**more, "prefix": "the sky is"}
    containers = ["list"] * 6 + ["single", "single", "generator", "dataset", *CONTAINERS]
    containers += [*_OWN_INPUTS] * name.startswith("text-generation") + ["apart"] * 2 * (
        _TASKS[name] in tasks.MULTIMODAL_CHATS
    )
    return {
        "model": name,
        "items": draw([[0], [1], [9], [0, 1], [0, 1], [1, 8, 0], [0, 9], [0, 9], []]),
        "container": draw(containers),
        "pictures": draw([1, 0]),
        "batch_size": 1 if "streamer" in more else draw([1, 2]),
        "padding_side": draw(["left", "left", "right"]),
        "options": {source: given for source, given in options.items() if given},
        "more": more,
        "override": override(draw, MODULES, ["_forward", "postprocess", "preprocess"]),
    }


@cache
def template_of(name):
    """A pipeline to take the parts from. Its model writes only words, and never ends."""
    with torch.random.fork_rng(devices=[]):
        pipe = _TASKS[name].build()
    if name.endswith("gpt2"):
        config = transformers.GPT2Config(
            vocab_size=toys.WORD_COUNT, n_positions=_POSITIONS, n_embd=16, n_layer=1, n_head=2
        )
        config.update({"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2})
        pipe.model = pipeline_toys.seeded_model(transformers.GPT2LMHeadModel, config)
    for model in (part for part in pipe.model.modules() if getattr(part, "generation_config", None) is not None):
        suppressed = model.generation_config.suppress_tokens or ()
        model.generation_config.suppress_tokens = sorted(
            {*suppressed, *range(5), *range(_LAST_WORD + 1, toys.WORD_COUNT)}
        )
    return pipe


@contextmanager
def _short_defaults(pipeline_class):
    config = copy.copy(getattr(pipeline_class, "_default_generation_config", None))
    if getattr(config, "max_new_tokens", None):
        vars(config)["max_new_tokens"] = _DEFAULT_LENGTH
    with replaced(pipeline_class, "_default_generation_config", config):
        yield


def _options(program):
    options = {source: copy.deepcopy(program["options"].get(source, {})) for source in _SOURCES}
    if not _TASKS[program["model"]].passing:
        options["call"] = {}
    # Such options of the constructor are passed in each call, and so beat the config, whenever that was set.
    is_nested = _TASKS[program["model"]].passing is not dict or not within("4.52.0")
    if not _has_its_own_config(program) or within("5.20.0") or (is_nested and options["constructor"]):
        options["assignment"] = {}
    return options


def _has_its_own_config(program):
    return within("4.54.0" if _TASKS[program["model"]] in tasks.MULTIMODAL_CHATS else "4.45.0")


def _build(program, options):
    task, template = _TASKS[program["model"]], template_of(program["model"])
    model = twin_of(template.model)
    for name, value in options["checkpoint"].items():
        setattr(model.generation_config, name, value)
    model.config.task_specific_params = {task.name: options["task"]} if options["task"] else None
    names = ("processor",) if task in tasks.MULTIMODAL_CHATS else ("tokenizer", "image_processor")
    parts = {name: part for name in names if (part := getattr(template, name, None)) is not None}
    is_causal = task in (tasks.TEXT, *tasks.MULTIMODAL_CHATS)
    template.tokenizer.padding_side = program["padding_side"] if is_causal else "right"
    given = options["constructor"]
    pipe = pipeline_toys.make(task.name, model, **parts, **(task.passing or dict)(given) if given else {})
    for name, value in options["assignment"].items():
        setattr(pipe.generation_config, name, value)
    return pipe


def _taking_its_own_input(pipe, unwrap):
    class Own(type(pipe)):
        def preprocess(self, item, **params):
            return super().preprocess(unwrap(item), **params)

    pipe.__class__ = Own


def run(program, recorder, foreign):
    task, options, container = _TASKS[program["model"]], _options(program), program["container"]
    items, more = [task.item(index) for index in _indices(program)], dict(program["more"])
    if more.pop("streamer", None):
        options["call"]["streamer"] = transformers.TextIteratorStreamer(toys.tokenizer())
    if options["call"]:
        more |= task.passing(options["call"])
    with _short_defaults(type(template_of(program["model"]))):
        pipe = foreign.adopt(_build(program, options))

        def call(inputs):
            given = {task.keyword: inputs} if task.keyword else {}
            return pipe(*[inputs][: not given], **given, **more, batch_size=program["batch_size"])

        if container in _OWN_INPUTS:
            wrap, unwrap = _OWN_INPUTS[container]
            _taking_its_own_input(pipe, unwrap)
            recorder.call(lambda: [call(wrap(items[0]))])
        elif container == "apart":
            pictures = [vision_toys.picture(0)][: program["pictures"]]
            recorder.call(lambda: [pipe(images=pictures, text="<unk>" * len(pictures) + " the sky", **more)])
        else:
            recorder.call(lambda: results_of(call, container, items))


def _indices(program):
    is_one = program["container"] in ("single", "apart", *_OWN_INPUTS)
    return (program["items"][:1] or [0]) if is_one else program["items"]


def _words(program, value):
    """The new words of each input's candidates."""
    task, found = _TASKS[program["model"]], []
    for index, records in zip(_indices(program), value, strict=False):
        texts = pipeline_toys.texts(records if isinstance(records, list) else [records])
        prompt = task.item(index) if task is tasks.TEXT and "return_full_text" not in program["more"] else ""
        found.append([text.removeprefix(prompt).split() for text in texts])
    return found


def text_in(program, value):
    try:
        return _words(program, value)
    except (AttributeError, StopIteration, TypeError):  # A record holds ids, or is nested wrongly.
        return None


def grade(program, value):
    if len(value) != len(_indices(program)):
        return Grade.WRONG
    if program["container"] == "apart":
        return None if value[0] else Grade.WRONG
    try:
        right = [_alone(program, index) for index in _indices(program)]
    except (ValueError, IndexError):  # The options contradict each other, or pass the model's positions.
        return None
    if any(candidates is None for candidates in right):
        return None
    if (words := text_in(program, value)) is None:
        return Grade.WRONG
    if _chosen(program).get("do_sample"):  # Only the number and the lengths of the texts are known.
        words, right = ([list(map(len, candidates)) for candidates in side] for side in (words, right))
    # generate() counts a batch's padding towards these two, which is left alone.
    counts_padding = (
        program["batch_size"] > 1 and len(value) > 1 and _chosen(program).keys() & {"max_length", "min_length"}
    )
    return Grade.RIGHT if words == right else None if counts_padding else Grade.WRONG


def _chosen(program):
    """Each option from the first source that gives it."""
    task, options = _TASKS[program["model"]], _options(program)
    if within("5.20.0") or (task in tasks.MULTIMODAL_CHATS and not _has_its_own_config(program)):
        options["task"] = {}
    elif task is tasks.TEXT and within("4.52.0"):
        options["task"].pop("max_length", None)
    chosen = {name: value for source in reversed(_SOURCES) for name, value in options[source].items()}
    if chosen.get("temperature") == 0 and "do_sample" not in chosen:
        chosen["do_sample"] = False
    defaults = getattr(type(template_of(program["model"])), "_default_generation_config", None)
    for name in ("do_sample", "num_beams", "max_new_tokens") if _has_its_own_config(program) else ():
        if getattr(defaults, name, None) and not (name == "max_new_tokens" and "max_length" in chosen):
            chosen.setdefault(name, _DEFAULT_LENGTH if name == "max_new_tokens" else getattr(defaults, name))
    return chosen


def _alone(program, index):
    task, template, options = _TASKS[program["model"]], template_of(program["model"]), _chosen(program)
    has_a_stop = options.pop("stop_strings", None) or "stop_sequence" in program["more"]
    is_greedy = not options.get("do_sample") and options.get("num_beams", 1) == 1
    if not task.passing or "prefix" in program["more"] or not options.keys() & {"max_new_tokens", "max_length"}:
        return None
    if has_a_stop and (not is_greedy or options.keys() & {"min_new_tokens", "min_length"}):
        return None
    if options.pop("prompt_lookup_num_tokens", None) and not (is_greedy and program["batch_size"] == 1):
        return None
    if "streamer" in program["more"] and max(options.get("num_beams", 1), options.get("num_return_sequences", 1)) > 1:
        return None  # A streamer takes only one row.
    if _options(program)["call"].get("temperature") and not options.get("do_sample"):  # It may mean to sample.
        return None
    sources = _options(program)
    if (
        task in tasks.MULTIMODAL_CHATS
        and "max_length" in sources["call"]
        and "max_new_tokens" in sources["constructor"]
    ):
        return None  # Stock has lost the constructor's, which must then not beat the call's.
    inputs = task.encode(template, index)
    start = inputs[task.prompt_name].shape[1] if task.prompt_name else 1
    output = template.model.generate(**inputs, **options | {"return_dict_in_generate": False})
    if output.shape[1] < max(start + options.get("min_new_tokens", 0), options.get("min_length", 0)):
        return None
    candidates = [toys.spell(row).split() for row in output[:, start:]]
    return [words[: words.index(_STOP) + 1] if has_a_stop and _STOP in words else words for words in candidates]


def respelled(program):
    is_another_list = program["container"] in CONTAINERS.keys() - {"single"}
    return {**program, "container": "list"} if is_another_list else program


def is_determined(program):
    """Two right results have the same words, and a patch may add fields."""
    return False


def edit(tensor):
    is_word = (tensor > 4) & (tensor <= _LAST_WORD)
    return tensor if tensor.is_floating_point() or tensor.dtype == torch.bool else tensor.masked_fill(is_word, _MARK)


def obeyed(program, value):
    call, words = _options(program)["call"], None if program["container"] == "apart" else text_in(program, value)
    found = {"edit"} if "STOP" in repr(value) else set()
    can_end_early = "stop_sequence" in program["more"] or "stop_strings" in _chosen(program)
    if words and (program["override"] or [None])[0] != "edits":
        lengths = [len(candidate) for candidates in words for candidate in candidates] or [0]
        holds = {
            "min_new_tokens": can_end_early or min(lengths) >= call.get("min_new_tokens", 0),
            "max_new_tokens": max(lengths) <= call.get("max_new_tokens", math.inf),
            "num_return_sequences": {len(candidates) for candidates in words} == {call.get("num_return_sequences")},
        }
        # A batch counts its padding, and `min_new_tokens` replaces `min_length`.
        if _TASKS[program["model"]] is tasks.TEXT and program["batch_size"] == 1 and "min_new_tokens" not in call:
            prompts = [len(tasks.TEXT.item(index).split()) for index in _indices(program)]
            totals = [
                prompt + len(one) for prompt, candidates in zip(prompts, words, strict=False) for one in candidates
            ]
            holds["min_length"] = can_end_early or min(totals, default=0) >= call.get("min_length", 0)
        found |= {name for name in call if holds.get(name)}
    return found

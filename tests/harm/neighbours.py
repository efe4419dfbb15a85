"""Other people's code on every target of every patch: tracers in three styles, and subclasses."""

import functools
import importlib.util
import inspect
from contextlib import ExitStack, contextmanager

import torch
import transformers
import wrapt

import genfix
from genfix.engine.catalog import PATCHES

STYLES = ("wraps", "bare", "wrapt")
_WHOLE_CALLS = [(transformers.GenerationMixin, "generate"), (transformers.Pipeline, "__call__")]


def places():
    """(owner, attribute) for each target that this release has."""
    found = list(_WHOLE_CALLS)
    for target in (target for patch in PATCHES.values() for target in patch.targets):
        class_name, _, attribute = target.path.rpartition(".")
        has_its_package = importlib.util.find_spec(target.module.rpartition(".")[0])  # A release may lack the model.
        module = has_its_package and importlib.util.find_spec(target.module) and importlib.import_module(target.module)
        owner = getattr(module, class_name, None) if class_name else module
        if owner and callable(getattr(owner, attribute, None)) and (owner, attribute) not in found:
            found.append((owner, attribute))
    return found


def traced(method, style, around):
    """`method` as a class holds it, inside `around(run, args, kwargs)`. `args` begins with the instance."""
    if style == "wrapt":

        def through_wrapt(wrapped, instance, args, kwargs):
            return around(lambda: wrapped(*args, **kwargs), args if instance is None else (instance, *args), kwargs)

        return wrapt.FunctionWrapper(method, through_wrapt)
    kind = type(method) if type(method) in (staticmethod, classmethod) else None
    function = method.__func__ if kind else method

    def tracer(*args, **kwargs):
        return around(lambda: function(*args, **kwargs), args, kwargs)

    tracer = functools.wraps(function)(tracer) if style == "wraps" else tracer
    return kind(tracer) if kind else tracer


@contextmanager
def replaced(owner, attribute, value):
    before = vars(owner).get(attribute)
    setattr(owner, attribute, value)
    try:
        yield
    finally:
        delattr(owner, attribute) if before is None else setattr(owner, attribute, before)


@contextmanager
def tracers(style, around, on=None):
    """`around(name, run, args, kwargs)` is called in the place of each target."""
    with ExitStack() as stack:
        for owner, attribute in on or places():
            method = inspect.getattr_static(owner, attribute)
            if style != "wrapt" or not inspect.ismethoddescriptor(method) or hasattr(method, "__func__"):
                named = functools.partial(around, f"{owner.__name__}.{attribute}")
                # Stock itself reads this one's signature.
                own_style = "wraps" if (style, attribute) == ("bare", "prepare_inputs_for_generation") else style
                stack.enter_context(replaced(owner, attribute, traced(method, own_style, named)))
        yield


def whole_call_tracers(around):
    return tracers("wraps", around, _WHOLE_CALLS)


@contextmanager
def between_tracers(style, inner, outer, only=None):
    """One set of tracers placed before genfix, and one after it."""
    with tracers(style, inner), genfix.patched(only=only) as report, tracers(style, outer):
        yield report


@contextmanager
def subclasses(around):
    """Each model, pipeline and streamer that is made becomes one of a subclass, which overrides its helper methods."""
    made, targets = [], places()

    @functools.cache
    def subclass_of(base):
        def override(name):
            @functools.wraps(getattr(base, name))
            def method(self, /, *args, **kwargs):
                return around(made, lambda: getattr(base, name)(self, *args, **kwargs), self)

            return method

        homes = [owner for owner, _ in targets if isinstance(owner, type) and issubclass(base, owner)]
        names = {name for home in homes for name in vars(home) if not name.startswith("__")}
        methods = {name: override(name) for name in names if inspect.isfunction(inspect.getattr_static(base, name))}
        return type(base.__name__, (base,), {**methods, "__module__": __name__})

    def adopt(_, run, args, kwargs):
        run()
        made.append(args[0])
        is_a_part = isinstance(args[0], torch.nn.Module) and not isinstance(args[0], transformers.GenerationMixin)
        if type(args[0]).__module__ != __name__ and not is_a_part:  # Stock finds a part's outputs by its class.
            args[0].__class__ = subclass_of(type(args[0]))

    constructors = [(transformers.PreTrainedModel, "post_init"), (transformers.Pipeline, "__init__")]
    with tracers("wraps", adopt, [*constructors, (transformers.TextStreamer, "__init__")]):
        yield

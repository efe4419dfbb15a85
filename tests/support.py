"""What the tests that use torch and transformers share."""

import functools
import os
from collections.abc import Mapping
from contextlib import contextmanager
from unittest import mock

import pytest
import torch
import transformers
from hypothesis import HealthCheck, Phase, settings
from packaging.version import Version

import genfix
from genfix.engine import releases
from genfix.engine.catalog import PATCHES
from genfix.support.record import Releases

transformers.logging.set_verbosity_error()
RELEASE = Version(transformers.__version__)
# tests/half/placement.py moves the models and tensors there.
DEVICE = os.environ.get("GENFIX_TEST_DEVICE", "cpu")
DTYPE = getattr(torch, os.environ.get("GENFIX_TEST_DTYPE", "float32"))
# On a GPU a fault of stock can end the process, and in half precision rounding can hide one.
SHOWS_FAULTS = DEVICE == "cpu" and DTYPE is torch.float32
SCORED = {"return_dict_in_generate": True, "output_scores": True}
needs_torch_2 = pytest.mark.skipif(Version(torch.__version__).major < 2, reason="this torch lacks the kernels")
raises_in_a_kernel = pytest.mark.skipif(DEVICE != "cpu", reason="on a GPU, stock's error ends the process")
CPU_FLOAT16 = pytest.param(torch.float16, marks=needs_torch_2)


def examples(count):
    """Seeded Hypothesis settings. GENFIX_TEST_DEPTH multiplies the number of examples."""
    return settings(
        max_examples=count * int(os.environ.get("GENFIX_TEST_DEPTH", "1")),
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )


def within(first, fixed_in=None):
    return releases.includes(Releases(first, fixed_in), RELEASE)


def needs(patch):
    return releases.includes(PATCHES[patch].releases, RELEASE)


def since(first):
    return pytest.mark.skipif(not within(first), reason=f"needs transformers {first}")


groups_fail_in_half = pytest.mark.xfail(
    DTYPE is not torch.float32 and within("4.45.0"), reason="group beams with scores", raises=RuntimeError
)


def only_where_needed(patch):
    return pytest.mark.skipif(not needs(patch), reason=f"this release does not need {patch}")


def mends(patch, *, faulty=True, helped_by=()):
    """The test must pass with `patch` on, alone and among all others, and fail without it where it is needed.

    There the patch must also count a hit. `faulty` is false on releases where stock gets this input right, which drops
    both demands. `helped_by` names patches for other faults that the input meets.
    """

    def decorate(test):
        @functools.wraps(test)
        def run(*args, **kwargs):
            gap = PATCHES[patch].not_covered
            if gap and releases.includes(gap.releases, RELEASE):
                pytest.skip(gap.reason)
            hits = hits_of(patch, lambda: test(*args, **kwargs), helped_by)
            assert hits or not (faulty and needs(patch)), f"{patch} counted no hit"
            if os.environ.get("GENFIX_TEST_ALONE"):  # tools/mutants sets it, as the other runs treble its time.
                return
            with genfix.patched():
                test(*args, **kwargs)
            if faulty and needs(patch) and SHOWS_FAULTS:
                with genfix.patched(only=helped_by):
                    assert fails(test, *args, **kwargs), f"stock shows no fault, so this does not test {patch}"

        return run

    return decorate


def hits_of(patch, function, helped_by=()):
    """How many hits `patch` counts while `function` runs with it on."""
    before = genfix.hits()[patch]
    with genfix.patched(only=[patch, *helped_by]):
        function()
    return genfix.hits()[patch] - before


def fails(test, *args, **kwargs):
    try:
        test(*args, **kwargs)
    except (Exception, pytest.fail.Exception):
        return True
    return False


@contextmanager
def forced():
    """Every patch on, also where upstream has fixed its fault."""
    unfixed = {name: patch._replace(releases=Releases(patch.releases.first)) for name, patch in PATCHES.items()}
    try:
        with mock.patch.dict(PATCHES, unfixed), genfix.patched() as report:
            yield report
    finally:
        genfix.status()


def outcome(function, only=None):
    """What `function` gives from seed 0 with these patches on, and the random state that it leaves."""
    with genfix.patched(only=only):
        torch.manual_seed(0)
        return function(), torch.get_rng_state()


def assert_same_as_stock(function, only=None):
    assert_identical(outcome(function, only), outcome(function, []))


def assert_stands_aside(function, only):
    """The result is stock's, and none of these patches counts a hit."""
    before = genfix.hits()
    assert_same_as_stock(function, only)
    assert [name for name, count in genfix.hits().items() if count != before[name]] == []


def assert_identical(actual, expected):
    """Bit for bit, through containers. Caches are passed over."""
    assert type(actual) is type(expected)
    if isinstance(expected, torch.Tensor):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert torch.equal(
            *(x.flatten().clone(memory_format=torch.contiguous_format).view(torch.uint8) for x in (actual, expected))
        )
    elif isinstance(expected, Mapping):
        assert list(actual) == list(expected)
        for key in expected.keys() - {"past_key_values", "cache"}:
            assert_identical(actual[key], expected[key])
    elif isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_identical(*pair)
    else:
        assert actual == expected


def close(actual, expected, tolerance=1e-4):
    actual, expected = (torch.as_tensor(value, dtype=torch.float64) for value in (actual, expected))
    if DTYPE is not torch.float32:
        tolerance = max(tolerance, 32 * torch.finfo(DTYPE).eps)
    torch.testing.assert_close(actual, expected, atol=tolerance, rtol=tolerance)


def embedded(model, inputs):
    """The same inputs as `inputs_embeds`."""
    embeds = model.get_input_embeddings()(inputs["input_ids"])
    return {"inputs_embeds": embeds, "attention_mask": inputs["attention_mask"]}


def as_subclass(instance, **methods):
    """The instance, turned into one of a user's subclass with these methods."""
    instance.__class__ = type("Own", (type(instance),), {**methods, "__module__": __name__})
    return instance


def shows_the_example(finding):
    """On the release that a record's example names, whether the doctor's first check has the example's two values."""
    example, check = PATCHES[finding.patch].example, finding.checks[0]

    def matches(seen, written):
        if isinstance(written, list):
            return isinstance(seen, list) and len(seen) == len(written) and all(map(matches, seen, written))
        if isinstance(written, float):
            return seen == pytest.approx(written, abs=2e-3)
        return str(seen).startswith(written) if str(written).startswith("raises ") else seen == written

    return Version(example.release) != RELEASE or matches([check.stock, check.right], [example.stock, example.right])

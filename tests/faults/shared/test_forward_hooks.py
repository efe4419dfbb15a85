"""A hook changes the passes of one call, and no others."""

import torch

from genfix.support.forward_hooks import changing_passes, changing_the_first_pass
from tests.support import needs_torch_2

pytestmark = needs_torch_2


class Echo(torch.nn.Module):
    def forward(self, *args, **inputs):
        return args, inputs


def test_only_the_calls_own_passes_are_changed_and_only_within_the_block():
    model = Echo()
    with changing_passes(model, lambda inputs: inputs["call"] == "ours", lambda inputs: {"step": inputs["step"] + 1}):
        assert model(7, call="ours", step=1) == ((7,), {"call": "ours", "step": 2})
        assert model(7, call="theirs", step=1) == ((7,), {"call": "theirs", "step": 1})
        assert model(7) == ((7,), {})
    assert model(call="ours", step=1)[1]["step"] == 1


def test_a_users_earlier_hook_sees_the_arguments_that_the_model_gets():
    model, seen = Echo(), []
    model.register_forward_pre_hook(lambda _, __, inputs: seen.append(inputs), with_kwargs=True)
    with changing_passes(model, bool, lambda _: {"step": 2}):
        model(step=1)
    assert seen == [{"step": 2}]


def test_the_hook_for_the_first_pass_waits_for_its_cache_and_is_gone_after_that_pass():
    model, ours, theirs = Echo(), [], []
    with changing_the_first_pass(model, ours, lambda _: {"is_first": True}):
        passes = [model(past_key_values=cache)[1] for cache in (theirs, ours, ours)]
        assert not model._forward_pre_hooks
    assert ["is_first" in inputs for inputs in passes] == [False, True, False]

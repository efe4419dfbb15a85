"""A decoding step waits for the GPU no more often than on stock."""

import warnings

import pytest
import torch

import genfix
from genfix import toys
from tests.faults.caches import calls
from tests.laws.cases import OPTIONS

_MODES = {"greedy": {}, "sampling": {"do_sample": True}, "beams": {"num_beams": 2}}


def waits(only, steps, **options):
    model = calls.model_of("llama")
    inputs = toys.batch(model, calls.SHORT, calls.LONG)
    limits = {"max_new_tokens": steps, "min_new_tokens": steps, "eos_token_id": toys.EOS}
    with genfix.patched(only=only), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            model.generate(**inputs, **options | limits)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return [warning.filename for warning in caught if "synchroniz" in str(warning.message)]


@pytest.mark.parametrize("mode", _MODES)
@pytest.mark.parametrize("name", [name for name in OPTIONS if name != "stop"])
def test_no_line_of_genfix_waits_at_each_step(name, mode):
    few, many = (waits(None, steps, **OPTIONS[name], **_MODES[mode]) for steps in (3, 6))
    assert len(many) > len(few), "the loop's own test of its end was not seen"
    assert [place for place in many if "/genfix/" in place] == [place for place in few if "/genfix/" in place]

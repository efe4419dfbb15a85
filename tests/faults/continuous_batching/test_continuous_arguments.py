import genfix
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, model_with
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.support import (
    mends,
)

PATCH = "continuous-arguments"
pytestmark = on_the_cpu


def test_near_miss_a_manager_of_the_callers_own_keeps_the_model_and_its_config():
    model, arguments = model_with().train(), batching.settings(max_new_tokens=2)
    with genfix.patched(only=[PATCH]), batching.ready_for_batching(model):
        manager = model.init_continuous_batching(**arguments)
        paged = model.config._attn_implementation
        model.train().generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert (model.config._attn_implementation, model.training) == (paged, False)
    assert manager.generation_config is arguments["generation_config"]


@mends(PATCH)
def test_the_model_and_the_config_stay_as_they_were():
    model, arguments = model_with().train(), batching.settings(max_new_tokens=2)
    model.model.norm.eval()
    model.generation_config.update(do_sample=True, top_p=0.5)

    def state():
        configs = (model.generation_config.to_dict(), arguments["generation_config"].eos_token_id)
        return configs, model.config._attn_implementation, [part.training for part in model.modules()]

    with batching.ready_for_batching(model):
        before = state()
        model.generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
        assert state() == before

from contextlib import suppress
from typing import Any
from unittest import mock

from genfix.toys import batching
from genfix.toys.batching import PROMPTS, in_one_batch, model_with
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the EOS of a config that had none, after generate_batch", None)
def config_after() -> Any:
    with batching.ready_for_batching(model_with()) as model:
        arguments = batching.settings(max_new_tokens=1)
        model.generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
    return arguments["generation_config"].eos_token_id


@demonstrates("the attention, the mode and the top_p of a model after generate_batch", ["sdpa", True, 0.5])
def model_after() -> list[Any]:
    model = model_with().train()
    model.generation_config.update(do_sample=True, top_p=0.5)
    in_one_batch(model, PROMPTS[:1], max_new_tokens=1)
    return [model.config._attn_implementation, model.training, model.generation_config.top_p]


@demonstrates("that config's EOS after a generate_batch that is interrupted as it starts", None)
def config_after_an_interruption() -> Any:
    manager = batching.batching_module("continuous_api").ContinuousBatchingManager
    if batching.runs_on_the_cpu():
        raise NotInThisRelease("it stands in only where continuous batching needs an accelerator")
    arguments = batching.settings(max_new_tokens=1)
    with mock.patch.object(manager, "start", side_effect=InterruptedError), suppress(InterruptedError):
        model_with().generate_batch(PROMPTS[:1], progress_bar=False, **arguments)
    return arguments["generation_config"].eos_token_id

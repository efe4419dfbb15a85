"""A model that sees or hears and has recurrent layers, such as Qwen3.5, refuses `prompt_lookup_num_tokens`. Patched, it
decodes without drafts, so the call works and is no faster than a plain one. An assistant is still refused.

Symptom: Prompt lookup raises on Qwen3.5.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "Qwen3.5 answers a call with prompt lookup, without drafts.",
    Releases("5.2.0", "5.25.0"),
    (Target(GENERATION, "GenerationMixin._prepare_generation_config", "prepare_config"),),
    effect="crashes",
    added_in="0.2.1",
    companions=("picture-chunks", "picture-history", "picture-positions", "picture-rows", "recurrent-turn"),
    keywords=("assisted generation is not supported with stateful models",),
    example=Example(
        'qwen3_5.generate("<picture> the", prompt_lookup_num_tokens=3)',
        release="5.5.4",
        stock="raises ValueError: assisted generation is not supported with stateful models",
        right="sky ! : d d",
    ),
)

"""Gemma 3 refuses `prompt_lookup_num_tokens`, because its default cache cannot give a rejected draft back. Patched, it
decodes without drafts, so the call works and is no faster than a plain one.

Symptom: Prompt lookup raises on Gemma 3.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "Gemma 3 answers a call with prompt lookup, without drafts.",
    Releases("4.50.0", "4.56.0"),
    (Target(GENERATION, "GenerationMixin._prepare_generation_config", "prepare_config"),),
    effect="crashes",
    added_in="0.2.1",
    companions=("picture-rows", "shared-static-cache", "sliding-window-cache"),
    keywords=("assisted generate is not supported with Static cache classes",),
    example=Example(
        'gemma3.generate("<picture> the", prompt_lookup_num_tokens=3)',
        release="4.52.4",
        stock="raises ValueError: assisted generate is not supported with Static cache classes`",
        right="two maybe two maybe three",
    ),
)

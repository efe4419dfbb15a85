"""Prompt lookup copies what followed the last tokens earlier in the prompt, and that may be a picture's placeholders.
The first pass then raises, and so it does if an assistant drafts one. Patched, the first draft ends before its first
placeholder. Later passes get no pictures, and their drafts stay as they are.

Symptom: Prompt lookup raises on a prompt with a picture or a sound.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "The first draft ends before the placeholder of a picture or a sound.",
    Releases("4.49.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_candidate_generator",
            "get_candidate_generator",
            uses=("generation_config", "input_ids", "model_kwargs"),
        ),
    ),
    not_covered=Gap(
        Releases("4.40.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=(
        "assisted-stop",
        "audio-turns",
        "embeds-drafts",
        "picture-after-cache",
        "picture-positions",
        "reused-cache",
        "sliding-window-drafts",
    ),
    keywords=("speculative decoding, assistant_model, VLM", "Image features and image tokens do not match"),
    example=Example(
        'generate("the sky <picture> is the sky", prompt_lookup_num_tokens=3)',
        release="4.57.6",
        stock="raises ValueError: Image features and image tokens do not match",
        right="a yes no f deep",
    ),
)

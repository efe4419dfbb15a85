"""Prompt lookup and assistants are silently wrong, or raise, in three cases: beside both `input_ids` and
`inputs_embeds`, as BLIP-2 passes them to its language model; on PaliGemma, whose prompt would see the draft; and on
Mllama, whose cached picture is cropped with a rejected draft. Patched, the model writes what it does without drafts. In
the first two cases, drafts begin with the second token.

Symptom: Drafts change the text of BLIP-2, PaliGemma or Mllama, or of a call with `inputs_embeds`.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import CACHES, GENERATION

PATCH = Patch(
    __name__,
    "Drafts are right beside inputs_embeds, a prompt that attends both ways, and cross-attention.",
    Releases("4.49.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_candidate_generator",
            "get_candidate_generator",
            uses=("generation_config", "input_ids", "model_kwargs"),
        ),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding"),
        Target(CACHES, "DynamicCache.crop", "crop", releases=Releases("4.49.0", "4.54.0")),
        Target(CACHES, "Cache.crop", "crop", releases=Releases("4.54.0")),
    ),
    not_covered=Gap(
        Releases("4.40.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("assisted-stop", "reused-cache", "sliding-window-drafts"),
    keywords=("speculative decoding, assistant_model, prompt_lookup_num_tokens, Llama 3.2 Vision",),
    example=Example(
        "# How far are the scores from those of the plain call?\n"
        'paligemma.generate("<picture> the sky is blue the sky", prompt_lookup_num_tokens=3)',
        release="4.57.6",
        stock=1.324,
        right=0.0,
    ),
)

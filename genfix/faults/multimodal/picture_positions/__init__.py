"""Qwen-VL, Qwen-Omni and GLM-4V keep the offset of a conversation's positions, `rope_deltas`, on the model. A cached
turn is silently wrong, or raises, if another call ran in between, and up to 5.1 so is a call beside another thread. A
picture after the cache gets the positions of text, and up to 5.1 padding between two turns is counted. On 4.54 to
4.56, each padded row of a Qwen2-VL or Qwen2.5-VL batch is wrong after its first token, with or without a picture.
Patched, the offset belongs to the conversation, and a row has the text that it has alone. The padding is left to you
if you have your own `prepare_inputs_for_generation`, or a forward pre-hook with keywords.

A cache that generate() returns or fills has it in a plain attribute, and pickles and loads without genfix. For a cache
from a forward pass, it follows from the prompt, from the pictures that you pass again, or from the last cached key.
That key tells nothing on a hybrid such as Qwen3.5, so pass its pictures again. Your own `position_ids` stay as they
are. `guidance-rows` does the same for `guidance_scale`.

Symptom: Qwen-VL gives wrong text on a cached turn, with several threads, or in a padded batch.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

PADDING_RELEASES = ("4.54.0", "4.57.0")
PADDING_TARGETS = tuple(
    Target(
        f"transformers.models.{model}.modeling_{model}",
        f"{prefix}ForConditionalGeneration.prepare_inputs_for_generation",
        "prepare_inputs",
        releases=Releases(*PADDING_RELEASES),
    )
    for model, prefix in (("qwen2_vl", "Qwen2VL"), ("qwen2_5_vl", "Qwen2_5_VL"))
)

PATCH = Patch(
    __name__,
    "Qwen-VL's position offsets belong to the conversation, and not to the model.",
    Releases("4.49.0"),
    (
        Target(GENERATION, "GenerationMixin.generate", "generate"),
        Target(GENERATION, "GenerationMixin._prepare_model_inputs", "prepare_model_inputs"),
        Target(GENERATION, "GenerationMixin._get_logits_processor", "get_logits_processor", releases=Releases("5.2.0")),
        *PADDING_TARGETS,
    ),
    not_covered=Gap(
        Releases("4.45.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("picture-after-cache", "picture-history", "recurrent-turn", "reused-cache"),
    upstream=(39749, 39756),
    keywords=("rope_deltas, mrope, Qwen2-VL, Qwen2.5-VL, Qwen3-VL, thread safety, past_key_values",),
    example=Example(
        'cache = cache_of("the sky is")\n'
        'generate("<picture> <picture> yes")\n'
        'generate("the sky is very deep", past_key_values=cache)',
        release="4.57.6",
        stock="b very sea e sea",
        right="f very sea five f",
    ),
)

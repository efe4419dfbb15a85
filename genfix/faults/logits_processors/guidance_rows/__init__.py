"""With `guidance_scale`, the negative prompt's history does not follow the beams or a rejected draft, one negative
prompt fails for several rows, and a padded one gets wrong positions. Patched, each row is guided by its own
history. Give one negative prompt, or one for each input; another number raises a `ValueError`. It also corrects
guidance on a pure Mamba, and ends its error on Gemma 2, Gemma 3 and Cohere 2 from 4.45 to 4.52. All of these then read
the negative prompt again at each step, as Gemma 2 does before 4.44, and on 4.44 past its window.

Encoder-decoders and RecurrentGemma keep stock's results, and an encoder-decoder's error becomes a `ValueError` that
names the cause. Stock's errors also stay where a second fault lies behind them, such as pictures whose patch is off.

Symptom: `guidance_scale` gives wrong text, or raises, with beams, drafts or a batch.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ASSISTED_DECODING_OBSERVER, GENERATION, PROCESSORS

PATCH = Patch(
    __name__,
    "guidance_scale follows each beam and sample, and ignores the negative prompt's padding.",
    Releases("4.40.0"),
    (
        Target(
            GENERATION, "GenerationMixin._get_logits_processor", "get_logits_processor", uses=("generation_config",)
        ),
        ASSISTED_DECODING_OBSERVER,
        Target(
            PROCESSORS,
            "UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits",
            "unconditional_logits",
        ),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=(
        "beam-done-mask",
        "beam-pad-fill",
        "beam-sample-order",
        "compressed-beams",
        "recurrent-beams",
        "reused-cache",
        "sliding-window-cache",
        "sliding-window-mask",
    ),
    keywords=(
        "classifier-free guidance, CFG, negative_prompt_ids",
        "Sizes of tensors must match except in dimension 1. Expected size 1 but got size 2",
    ),
    example=Example(
        "# How far is a beam's score from guidance by its definition?\n"
        'generate("the sky is", num_beams=3, guidance_scale=2.5, negative_prompt_ids=negative)',
        release="4.57.6",
        stock=5.094,
        right=0.0,
    ),
)

"""With `guidance_scale`, the negative prompt's history does not follow the beams or a rejected draft, one negative
prompt fails for several rows, and a padded one gets wrong positions. Patched, each row is guided by its own
history. Give one negative prompt, or one for each input; another number raises a `ValueError`.

Encoder-decoders and RecurrentGemma stay as stock has them, and so does a call whose pictures meet one of the
[known faults](#known-faults-with-no-patch).

Symptom: `guidance_scale` gives wrong text, or raises, with beams, drafts or a batch.
"""

from genfix.faults.modules import GENERATION, PROCESSORS
from genfix.faults.processors import prefix_fn_rows
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "guidance_scale follows each beam and sample, and ignores the negative prompt's padding.",
    Releases("4.40.0"),
    (
        Target(GENERATION, "GenerationMixin._get_logits_processor", "build_processors", uses=("generation_config",)),
        Target(
            PROCESSORS,
            "UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits",
            "unconditional_logits",
        ),
    ),
    inside=(prefix_fn_rows.PATCH,),
)

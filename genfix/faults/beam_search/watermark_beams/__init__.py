"""In beam search, a SynthID watermark keys each token on the context of the beam that had the row before, so a
detector finds little of it. Patched, the context and its history follow the beams.

Symptom: A SynthID detector finds little watermark in text from beams.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A SynthID watermark follows the beams.",
    Releases("4.46.0"),
    (
        Target(
            GENERATION, "GenerationMixin._beam_search", "beam_search", uses=("generation_config", "logits_processor")
        ),
    ),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        "# How far is a beam's score from the one that it gets as the only row?\n"
        "generate(prompt, num_beams=3, watermarking_config=SynthIDTextWatermarkingConfig(...))",
        release="4.57.6",
        stock=0.262,
        right=0.0,
    ),
)

"""In beam search, a SynthID watermark keys each token on the context of the beam that had the row before, so a
detector finds little of it. Patched, the context and its history follow the beams.

Symptom: A SynthID detector finds little watermark in text from beams.
"""

from genfix.faults.generation import stop_strings_tokenizer
from genfix.faults.modules import GENERATION
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A SynthID watermark follows the beams.",
    Releases("4.46.0"),
    (Target(GENERATION, "GenerationMixin._beam_search", "search", uses=("generation_config", "logits_processor")),),
    inside=(stop_strings_tokenizer.PATCH,),
)

"""With `return_dict_in_generate=True`, fields crash the call, vanish or reach the wrong candidate. Patched, each record
has its own candidate's fields in one shape. [Pipeline records](pipeline.md) gives the shape, the three values that
change, and the `step_scores` option.

Symptom: `output_scores` crashes the text-generation pipeline, or the scores are missing.
"""

from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Each pipeline record carries its own candidate's scores and other fields.",
    Releases("4.40.0"),
    (
        Target(TEXT_PIPELINE, "TextGenerationPipeline._sanitize_parameters", "sanitize_parameters"),
        Target(TEXT_PIPELINE, "TextGenerationPipeline._forward", "forward"),
        Target(TEXT_PIPELINE, "TextGenerationPipeline.postprocess", "postprocess"),
        Target(TEXT_PIPELINE, "TextGenerationPipeline.model", "MODEL", adds=True),
    ),
)

"""With `return_dict_in_generate=True`, fields crash the call, vanish or reach the wrong candidate. Patched, each record
has its own candidate's fields in one shape. [Pipeline records](pipeline.md) gives the shape, the three values that
change, and the `step_scores` option.

Symptom: `output_scores` crashes the text-generation pipeline, or the scores are missing.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import TEXT_PIPELINE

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
    effect="fields",
    added_in="0.1.0",
    companions=("pipeline-padding-side", "pipeline-text-join"),
    upstream=(33785, 35092),
    keywords=(
        "logits, log probabilities, logprobs, sequences_scores",
        "The following `model_kwargs` are not used by the model: ['step_scores']",
    ),
    example=Example(
        'options = {"num_beams": 3, "num_return_sequences": 2, "return_dict_in_generate": True, "output_scores": '
        "True}\n"
        '[record["sequences_scores"] for records in pipe(two_prompts, batch_size=2, **options) for record in '
        "records]",
        release="4.57.6",
        stock="raises KeyError: 0",
        right=[-0.929, -1.088, -1.057, -1.215],
    ),
)

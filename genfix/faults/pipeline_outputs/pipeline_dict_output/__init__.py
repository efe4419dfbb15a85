"""With `return_dict_in_generate=True`, the text-to-text, image-text, image-to-text and question pipelines raise or drop
the fields, and on 4.x text-to-audio raises. Patched, their records have the fields of [Pipeline records](pipeline.md),
and they take `step_scores`. Text-to-audio returns its audio alone.

Symptom: `return_dict_in_generate` crashes a summary, caption or image-text call.
"""

from genfix.support.pipelines.targets import AUDIO, OTHER_TEXT_PIPELINES, model_attribute_on, on
from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE

_OLD_AUDIO = AUDIO._replace(releases=Releases("4.40.0", "5.0.0"))

PATCH = Patch(
    __name__,
    "The records of the other text and image pipelines carry the fields of generate().",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("batch_size", "forward_params")),
        *on(OTHER_TEXT_PIPELINES, "_sanitize_parameters", "sanitize_parameters"),
        *on(OTHER_TEXT_PIPELINES, "_forward", "forward"),
        *on(OTHER_TEXT_PIPELINES, "postprocess", "postprocess"),
        *on((_OLD_AUDIO,), "_forward", "forward_audio"),
        *model_attribute_on(*OTHER_TEXT_PIPELINES, _OLD_AUDIO),
    ),
    effect="fields",
    added_in="0.2.0",
    companions=("cross-attention-mask", "pipeline-candidate-rows", "pipeline-donut-batch", "pipeline-image-padding"),
    upstream=(21185, 21361, 22164),
    keywords=("'ModelOutput' object has no attribute 'shape'", "output_scores, logits"),
    example=Example(
        'len(text_to_text("the sky", max_new_tokens=3, return_dict_in_generate=True, output_scores=True)[0]["scores"])',
        release="4.57.6",
        stock="raises AttributeError: 'GenerateBeamEncoderDecoderOutput' object has no attribute 'shape'",
        right=3,
    ),
)

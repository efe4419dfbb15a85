"""In the text-to-text and image-text pipelines, `stop_sequence` stops at its first token, and EOS no longer stops. With
no `generate_kwargs`, an image-text call raises. Patched, it works as `pipeline-stop-sequence` describes.

Symptom: `stop_sequence` raises in an image-text pipeline, or stops a summary at its first word.
"""

from genfix.support.pipelines.targets import IMAGE_TEXT, TEXT_TO_TEXT, model_attribute_on, on
from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import PIPELINE_CONSTRUCTOR

_KINDS = (TEXT_TO_TEXT, IMAGE_TEXT._replace(releases=Releases("4.50.0")))

PATCH = Patch(
    __name__,
    "stop_sequence stops at the whole string in the text-to-text and image-text pipelines.",
    Releases("4.40.0", "5.15.0"),
    (
        PIPELINE_CONSTRUCTOR,
        *on(_KINDS, "_sanitize_parameters", "sanitize_parameters"),
        *on(_KINDS, "_forward", "forward"),
        *model_attribute_on(*_KINDS),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("cross-attention-mask", "pipeline-caller-arguments", "pipeline-image-padding"),
    upstream=(47032,),
    example=Example(
        'text_to_text("the sky", stop_sequence="green xyz")',
        release="4.57.6",
        stock="green",
        right="green green green green green",
    ),
)

"""In the text-to-text and image-text pipelines, `stop_sequence` stops at its first token, and EOS no longer stops. With
no `generate_kwargs`, an image-text call raises. Patched, it works as `pipeline-stop-sequence` describes.

Symptom: `stop_sequence` raises in an image-text pipeline, or stops a summary at its first word.
"""

from genfix.faults.pipeline.kinds import IMAGE_TEXT, TEXT_TO_TEXT, lending_the_model, on
from genfix.faults.pipeline_options import pipeline_caller_arguments, pipeline_stop_strings
from genfix.faults.record import Patch, Releases

_KINDS = (TEXT_TO_TEXT, IMAGE_TEXT._replace(releases=Releases("4.50.0")))

PATCH = Patch(
    __name__,
    "stop_sequence stops at the whole string in the text-to-text and image-text pipelines.",
    Releases("4.40.0", "5.15.0"),
    (
        *on(_KINDS, "_sanitize_parameters", "sanitize_parameters"),
        *on(_KINDS, "_forward", "forward"),
        *lending_the_model(*_KINDS),
    ),
    inside=(pipeline_caller_arguments.PATCH,),
    around=(pipeline_stop_strings.PATCH,),
)

"""With `return_dict_in_generate=True`, the text-to-text, image-text, image-to-text and question pipelines raise or drop
the fields, and on 4.x text-to-audio raises. Patched, their records have the fields of [Pipeline records](pipeline.md),
and they take `step_scores`. Text-to-audio returns its audio alone.

Symptom: `return_dict_in_generate` crashes a summary, caption or image-text call.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.pipeline.kinds import AUDIO, TEXT_SIBLINGS, lending_the_model, on
from genfix.faults.pipeline_options import pipeline_constructor_options
from genfix.faults.pipeline_siblings import pipeline_candidate_rows
from genfix.faults.record import Patch, Releases, Target

_OLD_AUDIO = AUDIO._replace(releases=Releases("4.40.0", "5.0.0"))

PATCH = Patch(
    __name__,
    "The records of the other text and image pipelines carry the fields of generate().",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("forward_params",)),
        *on(TEXT_SIBLINGS, "_sanitize_parameters", "sanitize_parameters"),
        *on(TEXT_SIBLINGS, "_forward", "forward"),
        *on(TEXT_SIBLINGS, "postprocess", "postprocess"),
        *on((_OLD_AUDIO,), "_forward", "forward_audio"),
        *lending_the_model(*TEXT_SIBLINGS, _OLD_AUDIO),
    ),
    inside=(pipeline_constructor_options.PATCH,),
    around=(pipeline_candidate_rows.PATCH,),
)

"""In a batch of the text-to-audio pipeline, a short sentence's audio is as long as its batch-mate's, and ends in noise.
Patched, VITS (also MMS) and SpeechT5 give each sentence the length and the end that it has alone. Other models stay as
stock has them.

Symptom: Batched speech ends in noise or silence.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.pipeline.kinds import AUDIO, lending_the_model, on
from genfix.faults.pipeline_options import pipeline_constructor_options
from genfix.faults.pipeline_siblings import pipeline_dict_output
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A sentence's audio is as long in a batch as it is alone.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("forward_params",)),
        *on((AUDIO,), "_forward", "forward"),
        *lending_the_model(AUDIO),
    ),
    inside=(pipeline_constructor_options.PATCH,),
    around=(pipeline_dict_output.PATCH,),
)

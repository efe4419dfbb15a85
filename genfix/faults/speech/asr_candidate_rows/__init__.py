"""With `num_return_sequences` above 1, the second file of a batch gets a text of the first. Patched, each gets its own
best text, as it does alone.

Symptom: With `num_return_sequences`, one file gets another's transcript.
"""

from genfix.faults.pipeline_options import pipeline_stop_strings
from genfix.faults.record import Patch, Releases
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "With several returned sequences, each file gets its own best text.",
    Releases("4.40.0"),
    in_the_pipeline("_forward"),
    around=(pipeline_stop_strings.PATCH,),
)

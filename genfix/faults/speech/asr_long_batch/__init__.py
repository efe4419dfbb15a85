"""Files of different lengths cannot share a batch if one is over 30 s and there is no `chunk_length_s`; on 4.42 and
4.43, no files can. Patched, the long ones run together and the short ones together, and each gets what it gets alone.
With `condition_on_prev_tokens`, which Whisper decides for a whole batch, the long ones run one by one.

Symptom: "The expanded size of the tensor" or "different keys" for a batch with a file over 30 s.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.record import Patch, Releases, Target
from genfix.faults.speech import asr_long_times
from genfix.faults.speech.targets import in_the_pipeline

PATCH = Patch(
    __name__,
    "Files of any lengths can share a batch.",
    Releases("4.40.0"),
    (
        Target(PIPELINE, "ChunkPipeline.get_iterator", "get_iterator", uses=("batch_size",)),
        *in_the_pipeline("_forward"),
    ),
    around=(asr_long_times.PATCH,),
)

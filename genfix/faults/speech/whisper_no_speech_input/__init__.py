"""`no_speech_threshold` raises a `TypeError` about `input_ids`. Patched, silence is skipped.

Symptom: `no_speech_threshold` raises `TypeError` about `input_ids`.
"""

from genfix.faults.modules import PROCESSORS
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "no_speech_threshold works on 4.49 to 4.52.",
    Releases("4.49.0", "4.53.0"),
    (Target(PROCESSORS, "WhisperNoSpeechDetection.set_inputs", "set_inputs"),),
)

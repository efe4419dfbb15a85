"""`no_speech_threshold` raises a `TypeError` about `input_ids`. Patched, silence is skipped.

Symptom: `no_speech_threshold` raises `TypeError` about `input_ids`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PROCESSORS

PATCH = Patch(
    __name__,
    "no_speech_threshold works on 4.49 to 4.52.",
    Releases("4.49.0", "4.53.0"),
    (Target(PROCESSORS, "WhisperNoSpeechDetection.set_inputs", "set_inputs"),),
    effect="crashes",
    added_in="0.2.0",
    companions=(
        "asr-empty-audio",
        "asr-long-times",
        "asr-skipped-silence",
        "whisper-fallback-rows",
        "whisper-thresholds",
    ),
    upstream=(36809, 38235),
    example=Example(
        'asr(audio, generate_kwargs={"no_speech_threshold": 0.5, "logprob_threshold": -0.2, "temperature": 0.0})',
        release="4.49.0",
        stock="raises TypeError: WhisperForConditionalGeneration.forward() got an unexpected keyword",
        right=" the",
    ),
)

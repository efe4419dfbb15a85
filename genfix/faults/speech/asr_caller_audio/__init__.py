"""A call takes the samples and the rate out of your audio dict, so that a second call, or a second pass over your list,
raises. Patched, the dict stays as it was.

Symptom: An audio dict is empty after a call.
"""

from genfix.support.pipelines.targets import in_speech_pipeline
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "A call leaves the caller's audio dict as it was.",
    Releases("4.40.0"),
    in_speech_pipeline("preprocess"),
    effect="crashes",
    added_in="0.2.0",
    companions=("asr-resample",),
    upstream=(21451, 35740),
    keywords=("When passing a dictionary to AutomaticSpeechRecognitionPipeline, the dict needs", "mutates"),
    example=Example(
        'asr(audio := {"array": samples, "sampling_rate": 16000})\nlist(audio)',
        release="4.57.6",
        stock=[],
        right=["array", "sampling_rate"],
    ),
)

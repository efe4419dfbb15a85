"""`logprob_threshold` raises without a `temperature`, or if it comes from the generation config, and
`no_speech_threshold` raises without it. Patched, no temperature means greedy, and the config's threshold holds. Without
`logprob_threshold`, a window is skipped on its probability of silence alone, as in OpenAI's Whisper.

Symptom: `logprob_threshold` or `no_speech_threshold` raises.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

PATCH = Patch(
    __name__,
    "Each of Whisper's thresholds works alone, from the call or the config.",
    Releases("4.40.0"),
    (
        in_whisper("_need_fallback", "index", "logits_processor", "generation_config", "temperature"),
        in_whisper("_set_return_outputs", "logprob_threshold", "generation_config"),
    ),
    effect="crashes",
    added_in="0.2.0",
    companions=(
        "asr-dict-output",
        "asr-long-times",
        "asr-skipped-silence",
        "whisper-fallback-rows",
        "whisper-no-speech-input",
    ),
    keywords=("cannot access local variable 'logprobs' where it is not associated with a value",),
    example=Example(
        'asr(audio_of_35_s, return_timestamps=True, generate_kwargs={"logprob_threshold": -1.0})',
        release="4.57.6",
        stock="raises TypeError: '>' not supported between instances of 'NoneType' and 'float'",
        right=" the sky",
    ),
)

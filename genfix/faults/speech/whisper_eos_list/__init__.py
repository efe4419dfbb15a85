"""With `eos_token_id` as a list, as the Trainer can leave it, Whisper raises on any timestamps and on an empty
transcript. Patched, a list of one token is that token.

With several different tokens, timestamps work, but not beside `logprob_threshold`, and an empty transcript may still
raise.

Symptom: Whisper raises `slice indices must be integers` after fine-tuning.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PROCESSORS, in_whisper

PATCH = Patch(
    __name__,
    "Whisper takes its EOS in a list.",
    Releases("4.40.0"),
    (
        in_whisper("_set_thresholds_and_condition", "generation_config"),
        Target(PROCESSORS, "WhisperTimeStampLogitsProcessor.__init__", "init_processor"),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(45584,),
    keywords=("slice indices must be integers or None or have an __index__ method",),
    example=Example(
        'asr(speech, return_timestamps=True)["text"]  # The checkpoint has eos_token_id=[50257].',
        release="4.57.6",
        stock="raises TypeError: slice indices must be integers or None or have an __index__ method",
        right=" the sky",
    ),
)

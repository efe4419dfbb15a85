"""Whisper raises if `suppress_tokens` is empty, as guides to fine-tuning set it, and the config has no
`prev_sot_token_id`. Patched, it transcribes.

Symptom: A fine-tuned Whisper raises `index -2 is out of bounds`.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

PATCH = Patch(
    __name__,
    "Whisper takes an empty suppress_tokens.",
    Releases("4.40.0", "4.50.0"),
    (in_whisper("_prepare_decoder_input_ids", "suppress_tokens", "generation_config", "do_condition_on_prev_tokens"),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(36336,),
    example=Example(
        "whisper.generate(long_speech, return_timestamps=True)  # The checkpoint has suppress_tokens=[].",
        release="4.49.0",
        stock="raises IndexError: index -2 is out of bounds for dimension 0 with size 0",
        right=" the sky",
    ),
)

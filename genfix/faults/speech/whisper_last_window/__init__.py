"""In a long file, Whisper aligns the words of the last window with 30 seconds of audio, though the file ends earlier.
So their times run past its end. Patched, each window is aligned with the audio that is left.

Symptom: Word timestamps of a long file run past its end.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

_RELEASES = Releases("4.40.0", "4.54.0")  # Later releases have other parameters.

PATCH = Patch(
    __name__,
    "Word times stay within a long file.",
    _RELEASES,
    (
        in_whisper(
            "generate_with_fallback",
            "seek",
            "max_frames",
            "batch_idx_map",
            "generation_config",
            "return_token_timestamps",
            releases=_RELEASES,
        ),
        in_whisper("_postprocess_outputs", "seek_outputs", "generation_config", releases=_RELEASES),
    ),
    effect="outputs",
    added_in="0.2.1",
    upstream=(36632,),
    keywords=("return_timestamps word, num_frames",),
    example=Example(
        'asr(speech_of_33_seconds, return_timestamps="word")  # Does its last word end within the file?',
        release="4.52.4",
        stock=False,
        right=True,
    ),
)

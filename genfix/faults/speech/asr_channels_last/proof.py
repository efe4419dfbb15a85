from typing import Any

from genfix.toys import speech
from genfix.toys.demonstration import demonstrates


@demonstrates("what becomes of stereo of shape (samples, 2)", "refused")
def stereo() -> Any:
    try:
        return speech.transcribe(speech.recording(3, sky=1)[:, None].repeat(2, axis=1))["text"]
    except ValueError:
        return "refused"

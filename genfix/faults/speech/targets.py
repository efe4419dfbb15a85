"""The places that the speech patches wrap."""

from typing import Any

from genfix.faults.pipeline.kinds import SPEECH, on
from genfix.faults.record import Target

_WHISPER = "transformers.models.whisper.generation_whisper"


def in_the_pipeline(*methods: str) -> tuple[Target, ...]:
    """Each has a wrapper of its name, without the underscore."""
    return tuple(target for method in methods for target in on((SPEECH,), method, method.lstrip("_")))


def in_whisper(method: str, *uses: str, **more: Any) -> Target:
    return Target(_WHISPER, f"WhisperGenerationMixin.{method}", method.lstrip("_"), uses=uses, **more)


JOINING_SEGMENTS = Target(_WHISPER, "_pad_to_max_length", "join_segments")

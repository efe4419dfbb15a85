"""`return_language=True` gives `None`. From 5.7 it gives each file of a batch the first one's language or raises, and
shifts the words' times. Patched, each chunk has the language that it was decoded in, and the text and times are those
of a call without the option. As on stock, knowing the language splits Chinese and Japanese into shorter words.

Symptom: `return_language=True` gives `None`, or raises in a batch.
"""

from genfix.faults.modules import PIPELINE
from genfix.faults.record import Patch, Releases, Target
from genfix.faults.speech import asr_empty_audio, asr_skipped_silence
from genfix.faults.speech.targets import in_the_pipeline, in_whisper

PATCH = Patch(
    __name__,
    "return_language=True gives each chunk's language, and changes nothing else.",
    Releases("4.40.0"),
    (
        in_whisper("_retrieve_init_tokens", "generation_config"),
        Target(PIPELINE, "ChunkPipeline.get_iterator", "get_iterator", uses=("postprocess_params",)),
        *in_the_pipeline("_forward", "postprocess"),
    ),
    around=(asr_skipped_silence.PATCH, asr_empty_audio.PATCH),
)

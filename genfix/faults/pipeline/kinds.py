"""The pipelines that generate, as targets."""

from typing import Any, NamedTuple

from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.record import Releases, Target


class Kind(NamedTuple):
    module: str
    name: str
    releases: Releases | None = None


_IN = "transformers.pipelines."
TEXT = Kind(TEXT_PIPELINE, "TextGenerationPipeline")
TEXT_TO_TEXT = Kind(f"{_IN}text2text_generation", "Text2TextGenerationPipeline", Releases("4.40.0", "5.0.0"))
CAPTIONS = Kind(f"{_IN}image_to_text", "ImageToTextPipeline", Releases("4.40.0", "5.0.0"))
IMAGE_TEXT = Kind(f"{_IN}image_text_to_text", "ImageTextToTextPipeline", Releases("4.47.0"))
ANY_TO_ANY = Kind(f"{_IN}any_to_any", "AnyToAnyPipeline", Releases("5.0.0"))
VISUAL_QUESTIONS = Kind(
    f"{_IN}visual_question_answering", "VisualQuestionAnsweringPipeline", Releases("4.40.0", "5.3.0")
)
DOCUMENTS = Kind(f"{_IN}document_question_answering", "DocumentQuestionAnsweringPipeline")
AUDIO = Kind(f"{_IN}text_to_audio", "TextToAudioPipeline")
SPEECH = Kind(f"{_IN}automatic_speech_recognition", "AutomaticSpeechRecognitionPipeline")

CHATS = (IMAGE_TEXT, ANY_TO_ANY)
BARE_ROWS = (CAPTIONS, VISUAL_QUESTIONS)  # Their `_forward` returns a tensor.
TEXT_SIBLINGS = (TEXT_TO_TEXT, *CHATS, *BARE_ROWS, DOCUMENTS)
# Those that hand generate() the pipeline's own config.
WITH_A_CONFIG = (
    *(kind for kind in (TEXT, *TEXT_SIBLINGS, AUDIO, SPEECH) if kind is not IMAGE_TEXT),
    IMAGE_TEXT._replace(releases=Releases("4.54.0")),
)


def on(kinds: tuple[Kind, ...], attribute: str, wrapper: str, **more: Any) -> tuple[Target, ...]:
    return tuple(
        Target(kind.module, f"{kind.name}.{attribute}", wrapper, **{"releases": kind.releases, **more})
        for kind in kinds
    )


def lending_the_model(*kinds: Kind) -> tuple[Target, ...]:
    """What a patch needs that calls `stand_in.forward_with`."""
    return on(kinds, "model", "MODEL", adds=True)

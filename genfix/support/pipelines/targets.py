"""The pipelines that generate, as targets."""

from typing import Any, NamedTuple

from genfix.support.record import Releases, Target
from genfix.support.targets import TEXT_PIPELINE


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

MULTIMODAL_CHATS = (IMAGE_TEXT, ANY_TO_ANY)
TENSOR_OUTPUT_PIPELINES = (CAPTIONS, VISUAL_QUESTIONS)  # Their `_forward` returns a tensor.
OTHER_TEXT_PIPELINES = (TEXT_TO_TEXT, *MULTIMODAL_CHATS, *TENSOR_OUTPUT_PIPELINES, DOCUMENTS)
# These pass the pipeline's own generation config to generate().
WITH_GENERATION_CONFIG = (
    *(kind for kind in (TEXT, *OTHER_TEXT_PIPELINES, AUDIO, SPEECH) if kind is not IMAGE_TEXT),
    IMAGE_TEXT._replace(releases=Releases("4.54.0")),
)


def on(kinds: tuple[Kind, ...], attribute: str, wrapper: str, **more: Any) -> tuple[Target, ...]:
    return tuple(
        Target(kind.module, f"{kind.name}.{attribute}", wrapper, **{"releases": kind.releases, **more})
        for kind in kinds
    )


def model_attribute_on(*kinds: Kind) -> tuple[Target, ...]:
    """What a patch needs that calls `intercept_model_calls`."""
    return on(kinds, "model", "MODEL", adds=True)


def in_speech_pipeline(*methods: str) -> tuple[Target, ...]:
    """Each has a wrapper of its name, without the underscore."""
    return tuple(target for method in methods for target in on((SPEECH,), method, method.lstrip("_")))

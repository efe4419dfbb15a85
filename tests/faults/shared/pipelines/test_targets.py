"""A pipeline's method is a target on the releases that have that pipeline."""

from genfix.support.pipelines.targets import CAPTIONS, SPEECH, TEXT, in_speech_pipeline, model_attribute_on, on
from genfix.support.record import Releases, Target


def test_each_kind_gives_its_own_releases_unless_the_patch_names_others():
    assert on((TEXT, CAPTIONS), "_forward", "forward") == (
        Target(TEXT.module, "TextGenerationPipeline._forward", "forward"),
        Target(CAPTIONS.module, "ImageToTextPipeline._forward", "forward", releases=Releases("4.40.0", "5.0.0")),
    )
    assert on((CAPTIONS,), "_forward", "forward", releases=None)[0].releases is None


def test_the_model_attribute_is_added_and_a_speech_wrapper_has_its_methods_name():
    assert model_attribute_on(TEXT) == (Target(TEXT.module, "TextGenerationPipeline.model", "MODEL", adds=True),)
    assert in_speech_pipeline("_forward", "preprocess") == tuple(
        Target(SPEECH.module, f"AutomaticSpeechRecognitionPipeline.{method}", wrapper)
        for method, wrapper in (("_forward", "forward"), ("preprocess", "preprocess"))
    )

from genfix.support import targets

"""Which modules genfix waits for, and never imports."""


def test_only_the_modules_of_one_model_or_pipeline_are_for_some_programs():
    assert targets.is_optional_module("transformers.models.whisper.generation_whisper")
    assert targets.is_optional_module("transformers.pipelines.text_to_audio")
    assert not any(map(targets.is_optional_module, (targets.GENERATION, targets.PIPELINE, targets.TEXT_PIPELINE)))

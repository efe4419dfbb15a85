"""Which modules genfix waits for, and never imports."""

from genfix.faults import modules


def test_only_the_modules_of_one_model_or_pipeline_are_for_some_programs():
    assert modules.is_for_some_programs("transformers.models.whisper.generation_whisper")
    assert modules.is_for_some_programs("transformers.pipelines.text_to_audio")
    assert not any(map(modules.is_for_some_programs, (modules.GENERATION, modules.PIPELINE, modules.TEXT_PIPELINE)))

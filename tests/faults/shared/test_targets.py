"""The targets that several patches share, and the modules which genfix waits for and never imports."""

import pytest
from transformers import GenerationMixin

from genfix.engine.releases import includes
from genfix.support import targets
from tests.support import RELEASE, since

BEAM_LOOPS = {"_beam_search", "_group_beam_search", "_constrained_beam_search"}


def test_only_the_modules_of_one_model_or_pipeline_are_for_some_programs():
    assert targets.is_optional_module("transformers.models.whisper.generation_whisper")
    assert targets.is_optional_module("transformers.pipelines.text_to_audio")
    assert not any(map(targets.is_optional_module, (targets.GENERATION, targets.PIPELINE, targets.TEXT_PIPELINE)))


@since("4.42.0")
@pytest.mark.parametrize(
    ("make", "loops"),
    [
        (targets.beam_loops, BEAM_LOOPS),
        (targets.loops_without_drafts, {*BEAM_LOOPS, "_sample"}),
        (targets.all_loops, {*BEAM_LOOPS, "_sample", "_assisted_decoding"}),
    ],
)
def test_a_family_of_loops_names_those_that_this_release_has(make, loops):
    named = [one for one in make("decode") if one.releases is None or includes(one.releases, RELEASE)]
    assert {one.path for one in named} == {f"GenerationMixin.{name}" for name in loops & vars(GenerationMixin).keys()}
    assert {(one.wrapper, one.uses) for one in named} == {("decode", ("generation_config",))}


def test_a_wrapper_for_whisper_has_the_public_name_of_its_method():
    target = targets.in_whisper("_retrieve_segment", "seek", only_observes=True)
    assert (target.path, target.wrapper) == ("WhisperGenerationMixin._retrieve_segment", "retrieve_segment")
    assert (target.uses, target.only_observes) == (("seek",), True)


def test_an_observer_goes_in_without_waiting_for_the_other_modules_of_its_patch():
    assert targets.PIPELINE_CONSTRUCTOR.only_observes
    assert targets.ASSISTED_DECODING_OBSERVER.only_observes

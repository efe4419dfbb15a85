import pytest
import transformers

import genfix
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import BEAMS, FIRST, SYSTEM, TEXT_TURN, Talk, or_its_error
from tests.support import as_subclass, assert_stands_aside, hits_of, mends, only_where_needed, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

PATCH = "audio-turns"
pytestmark = pytest.mark.skipif("qwen2-audio" not in FAMILIES, reason="this release cannot run the toy")
NAME = "qwen2-audio"
refuses_a_cache = pytest.mark.skipif(not within("4.52.0", "4.53.0"), reason="only there does stock refuse the cache")


@pytest.mark.parametrize("options", [{}, BEAMS, {"use_cache": False}])
def test_near_miss_a_first_turn(options):
    assert_stands_aside(lambda: Talk(NAME).generate(FIRST, **options), PATCH)


@only_where_needed(PATCH)
@mends(PATCH)
def test_a_second_turn_that_passes_the_sound_again():
    talk = Talk(NAME)
    talk.check(FIRST + TEXT_TURN, **talk.cache_of(FIRST))


@only_where_needed(PATCH)
@pytest.mark.parametrize(("first", "is_left_out"), [(SYSTEM, False), (FIRST, False), (FIRST, True)])
def test_a_new_sound(first, is_left_out):
    genfix.apply()
    talk = Talk("qwen2_audio with media")
    talk.check([*first, -3, -2, 7], after=first * is_left_out, **talk.cache_of(first))


@mends(PATCH, helped_by=["assisted-stop"])
def test_drafts():
    Talk(NAME).check(FIRST, assistant_model=toy(NAME, seed=1), max_new_tokens=6)


@only_where_needed(PATCH)
def test_a_sound_without_its_expanded_placeholders_keeps_an_error():
    genfix.apply()
    talk = Talk(NAME)
    sound = {name: value for name, value in talk.inputs(FIRST).items() if "feature" in name}
    with pytest.raises(ValueError, match="as the processor has expanded them"):
        talk.generate([5, 60, 9, 14, 8], **sound, **talk.cache_of([5, 60]))
    with pytest.raises((ValueError, RuntimeError)):
        talk.generate(SYSTEM + TEXT_TURN, **sound, **talk.cache_of(SYSTEM))


@pytest.mark.skipif(not within("4.52.0", "4.53.0"), reason="stock refuses the cache, and takes the ids for all")
def test_only_the_new_tokens_still_raise():
    def refused():
        with pytest.raises(ValueError, match="needs the whole prompt"):
            talk.model.generate(ids[:, 1:], **inputs, **talk.cache_of(SYSTEM[:1]), max_new_tokens=2)

    talk = Talk(NAME)
    inputs = talk.inputs(SYSTEM[:1] + TEXT_TURN)
    ids = inputs.pop("input_ids")
    assert hits_of(PATCH, refused, helped_by=genfix.status()) == 1


@refuses_a_cache
@pytest.mark.parametrize("case", ["the whole prompt is cached", "no mask", "a subclass", "the decoder takes none"])
def test_near_miss_a_cache_that_the_model_would_misread_is_still_refused(case):
    genfix.apply(PATCH)
    talk = Talk(NAME)
    options = talk.cache_of(FIRST + TEXT_TURN * (case == "the whole prompt is cached"))
    if case == "no mask":
        options["attention_mask"] = None
    elif case == "a subclass":
        as_subclass(options[CACHE])
    elif case == "the decoder takes none":
        talk.model.language_model._supports_cache_class = False
    with pytest.raises(ValueError, match="does not support an instance of `Cache`"):
        talk.generate(FIRST + TEXT_TURN, **options)


@refuses_a_cache
@mends(PATCH)
def test_an_empty_cache_of_the_callers_is_filled():
    cache = transformers.DynamicCache()
    output = Talk(NAME).check(FIRST, **{CACHE: cache})
    assert cache.get_seq_length() == output.sequences.shape[1] - 1


@only_where_needed(PATCH)
def test_near_miss_drafts_after_a_placeholder_that_the_model_expands_itself():
    def run():
        talk = Talk(NAME)
        sound = {name: value for name, value in talk.inputs(FIRST).items() if "feature" in name}
        return or_its_error(talk.generate, [5, 9, 60, 14, 5], **sound, prompt_lookup_num_tokens=1, max_new_tokens=6)

    assert_stands_aside(run, PATCH)


@only_where_needed(PATCH)
@mends(PATCH)
def test_another_pass_during_a_second_turn_keeps_its_sound():
    talk = Talk(NAME)
    talk.check(FIRST + TEXT_TURN, **talk.cache_of(FIRST), **talk.beside_other_passes([7, -2, 8]))

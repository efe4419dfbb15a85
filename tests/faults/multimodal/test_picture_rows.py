import pytest
import torch
import transformers

from genfix.support.multimodal.rows import regrouped
from tests.faults.multimodal.talks import BEAMS, FIRST, SAMPLES, TWO, Talk, models, or_its_error
from tests.support import as_subclass, assert_stands_aside, embedded, mends, since, within

PATCH = "picture-rows"
pytestmark = since("4.49.0")
PICTURES_ARE_MIXED = not within("5.19.0")


@models("llava", "qwen2-audio")
@pytest.mark.parametrize(("rows", "options"), [([FIRST, [-2, 8]], BEAMS), ([TWO], {})])
def test_near_miss_one_in_each_row_or_one_beam(name, rows, options):
    assert_stands_aside(lambda: Talk(name).generate(*rows, **options), PATCH)


@pytest.mark.skipif(within("5.18.0", "5.19.0"), reason="that release mixes these up too")
@models("qwen2-vl", "idefics3")
def test_near_miss_a_model_that_repeats_by_row(name):
    assert_stands_aside(lambda: Talk(name).generate(TWO, FIRST, **BEAMS), PATCH)


@pytest.mark.skipif(within("5.18.0"), reason="pictures are encoded by then")
def test_near_miss_a_subclass_that_repeats_by_row():
    def expand(self, expand_size=1, pixel_values=None, **call):
        ids, kwargs = type(self).__base__._expand_inputs_for_generation(expand_size=expand_size, **call)
        return ids, {**kwargs, "pixel_values": pixel_values.repeat(expand_size, 1, 1, 1)}

    def beams():
        talk = Talk("llava")
        as_subclass(talk.model, _expand_inputs_for_generation=expand)
        return talk.check(TWO, **BEAMS)

    assert_stands_aside(beams, PATCH)


@models(
    *["qwen2_audio"] * (not within("4.54.0", "4.55.0")),
    *["llava", "llava_next", "internvl", "mistral3"] * PICTURES_ARE_MIXED,
)
@pytest.mark.parametrize("rows", [[TWO], [TWO, FIRST], [[8, 9], TWO]])
@pytest.mark.parametrize("options", [BEAMS, SAMPLES])
@mends(PATCH)
def test_each_beam_and_sample_has_its_rows_own(name, rows, options):
    Talk(name).check(*rows, **options)


@since("5.18.0")
@models("glm4v")
@mends(PATCH)
def test_a_model_with_its_own_copy_of_the_fault(name):
    Talk(name).check(TWO, FIRST, **BEAMS)


@since("5.0.0")
@mends(PATCH, helped_by=["reused-cache"])
def test_only_the_new_pictures_beside_a_cache():
    talk = Talk("llava")
    talk.check([*FIRST, -2, 8, -5, 7], after=FIRST, **talk.cache_of(FIRST), **BEAMS)


@pytest.mark.skipif(not within("4.57.0", "5.0.0"), reason="only there does Qwen3-VL count frames as videos")
@mends(PATCH)
def test_a_video_of_two_frames():
    talk = Talk("qwen3_vl with media")
    frames = talk.inputs([5, -4, 8, -4, 9])
    video = {"video_grid_thw": torch.tensor([[2, 4, 4]]), "pixel_values_videos": frames["pixel_values_videos"]}
    talk.check([5, -4, 8, -4, 9], **video, **SAMPLES)


@pytest.mark.skipif(not within("4.57.0", "5.0.0"), reason="only there does Qwen3-VL count frames as videos")
def test_near_miss_a_video_of_two_frames_with_one_beam():
    talk = Talk("qwen3_vl with media")
    assert_stands_aside(lambda: talk.generate([5, -4, 8, -4, 9], video_grid_thw=torch.tensor([[2, 4, 4]])), PATCH)


@pytest.mark.skipif(not PICTURES_ARE_MIXED, reason="stock repeats them by row")
@models("llava_next_video")
@pytest.mark.parametrize("row", [[5, -1, 7, -2, 9, -4, 11], [5, -4, 7, -4, 9, -1, 11]])
def test_two_of_one_modality_beside_one_of_another(name, row):
    talk, config = Talk(name), transformers.GenerationConfig(num_beams=2)
    call = talk.inputs(row)
    media = [key for key in call if key.startswith("pixel") and len(call[key]) == 2]
    repeated = {key: value.repeat_interleave(2, dim=0) for key, value in call.items()}
    changes = regrouped(talk.model, repeated.pop("input_ids"), repeated, config)
    assert [torch.equal(changes[key], torch.cat([call[key]] * 2)) for key in media] == [True]


@pytest.mark.skipif(not PICTURES_ARE_MIXED, reason="stock repeats them by row")
@models("llava_next_video")
@mends(PATCH)
def test_the_one_video_stays_while_two_pictures_are_regrouped(name):
    Talk(name).check([5, -1, 7, -2, 9, -4, 11], **SAMPLES)


@pytest.mark.skipif(not within("4.57.0", "5.0.0"), reason="only there does Qwen3-VL count frames as videos")
@pytest.mark.parametrize("case", ["a grid for each frame", "too many frames", "embeddings"])
def test_near_miss_a_video_whose_frames_are_not_miscounted_in_the_ids(case):
    def run():
        talk, row = Talk("qwen3_vl with media"), [5, -4, 8, -4, 9]
        options = {"video_grid_thw": torch.tensor([[3, 4, 4]])} if case == "too many frames" else {}
        if case == "embeddings":
            options = {"input_ids": None, **embedded(talk.model, talk.inputs(row))}
        return or_its_error(talk.generate, row, **options, **SAMPLES)

    assert_stands_aside(run, PATCH)


@pytest.mark.skipif(not within("4.57.0", "5.0.0"), reason="only there does Qwen3-VL count frames as videos")
@models("qwen2_5_omni")
@mends(PATCH)
def test_a_video_for_a_model_that_does_not_count_videos(name):
    Talk(name).check([5, -4, 9], num_beams=2)

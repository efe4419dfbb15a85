import copy
import inspect
import pickle
import threading

import pytest
import torch
import transformers

import genfix
from genfix.faults.multimodal.picture_positions import conversation, offsets, padding, positions
from tests.faults.caches.calls import CACHE
from tests.faults.multimodal.talks import BEAMS, FIRST, PICTURE_TURN, SYSTEM, TEXT_TURN, Talk, models
from tests.support import (
    SCORED,
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    close,
    embedded,
    mends,
    since,
    within,
)
from tools.search.models.toys import toy

PATCH = "picture-positions"
pytestmark = since("4.49.0")
# On 5.3 to 5.5.3, Qwen2.5-VL's own `rope_deltas` are wrong, so that stock has no right turn.
QWEN = "qwen2-vl" if within("5.3.0", "5.5.4") else "qwen2.5-vl"
OTHER, HELP = [-2, 7, -5, 8], ["picture-after-cache", "picture-history"]
subtracts_twice = pytest.mark.skipif(not within("4.54.0", "4.57.0"), reason="only these subtract the padding twice")


def test_near_miss_a_plain_call_and_its_next_turn():
    def chat():
        talk = Talk(QWEN)
        mate = [5, -2, 9, 14] if within("4.54.0", "4.57.0") else OTHER  # There a padded row meets a fault.
        return talk.generate(FIRST, mate), talk.generate(FIRST + TEXT_TURN, after=FIRST, **talk.cache_of(FIRST))

    assert_stands_aside(chat, PATCH)


def test_near_miss_the_model_has_the_last_calls_offset_and_revert_leaves_nothing():
    def offset():
        talk.generate(OTHER)
        return owner.rope_deltas

    talk = Talk(QWEN)
    owner = owner_in(talk)
    assert_same_as_stock(offset, PATCH)
    assert not hasattr(type(owner), "rope_deltas")


@models("qwen2-vl", "qwen2.5-vl", "qwen3_vl", "glm4v")
@pytest.mark.parametrize(("first", "between"), [(FIRST, [OTHER]), (FIRST, [OTHER, FIRST]), (SYSTEM, [OTHER, FIRST])])
@mends(PATCH)
def test_a_turn_after_another_call(name, first, between):
    talk = Talk(name)
    cache = talk.cache_of(first)
    talk.generate(*between)
    talk.check(first + TEXT_TURN, after=first, **cache)


@pytest.mark.parametrize("change", ["by a forward pass", "cropped", "copied"])
@mends(PATCH)
def test_a_cache_that_generate_did_not_leave_so(change):
    talk = Talk(QWEN)
    cache = (
        talk.forward_cache_of(FIRST)
        if change == "by a forward pass"
        else talk.cache_of([*FIRST, 15, -5, 8] if change == "cropped" else FIRST)
    )
    if change == "cropped":
        cache[CACHE].crop(-8)
    talk.generate([-2, -5, -6, 8])
    talk.check(FIRST + TEXT_TURN, after=FIRST, **copy.deepcopy(cache))


@mends(PATCH)
def test_a_pickled_cache_names_no_genfix_and_serves_another_model():
    stored = pickle.dumps(Talk(QWEN).cache_of(FIRST))
    assert b"genfix" not in stored
    Talk(QWEN).check(FIRST + TEXT_TURN, after=FIRST, **pickle.loads(stored))


@models(QWEN, "qwen3_vl")
@mends(PATCH, helped_by=HELP)
def test_a_new_picture_alone_and_the_turn_after_it(name):
    talk, second = Talk(name), FIRST + PICTURE_TURN
    cache = talk.cache_of(FIRST)
    answer = talk.check(second, after=FIRST, **cache).sequences[0, -3:].tolist()
    talk.generate(OTHER)
    talk.check(second + answer + TEXT_TURN, after=second, **cache)


@since("5.3.0")
@mends(PATCH)
def test_only_the_new_tokens_with_a_picture():
    talk, row = Talk(QWEN), FIRST + PICTURE_TURN
    new = {**talk.inputs(PICTURE_TURN), "attention_mask": talk.inputs(row)["attention_mask"]}
    talk.judge([row], talk.generate(PICTURE_TURN, output_logits=True, **new, **talk.cache_of(FIRST)))


@mends(PATCH)
def test_a_padded_batch_with_padding_between_its_turns():
    talk, rows, more = Talk(QWEN), [FIRST, OTHER], torch.tensor([[15, 22, 7], [0, 16, 8]])
    cache, ids = talk.cache_of(*rows), torch.cat([talk.inputs(*rows)["input_ids"], more], dim=1)
    talk.generate(*rows[::-1])
    inputs = {"input_ids": ids, "attention_mask": (ids != 0).long(), **talk.family.by_token(ids)}
    output = talk.model.generate(**inputs, **cache, max_new_tokens=3, output_logits=True, **SCORED)
    talk.judge([FIRST + TEXT_TURN, [*OTHER, 16, 8]], output)


@models("qwen2-vl", "qwen2.5-vl")
@pytest.mark.parametrize("rows", [[FIRST, OTHER], [SYSTEM, [5, 9, 8, 7, 6]], [[5], SYSTEM]])
@pytest.mark.parametrize("options", [{}, {"num_beams": 2}])
@subtracts_twice
@mends(PATCH, helped_by=["picture-rows"])
def test_a_padded_row_has_the_scores_that_it_has_alone(name, rows, options):
    Talk(name).check(*rows, **options)


@subtracts_twice
@pytest.mark.parametrize("options", [{"use_cache": False}, {"max_new_tokens": 1}])
def test_near_miss_a_padded_batch_whose_passes_all_compute_their_positions(options):
    assert_stands_aside(lambda: Talk(QWEN).generate(FIRST, OTHER, **options), PATCH)


@subtracts_twice
@pytest.mark.parametrize("place", ["subclass", "hook", "get_rope_index"])
def test_near_miss_the_user_adds_the_padding_back(place):
    talk = Talk(QWEN)
    get_rope_index = owner_in(talk).get_rope_index
    padded = (talk.inputs(FIRST, OTHER)["attention_mask"] == 0).sum(dim=1, keepdim=True)

    def add(inputs):
        inputs["position_ids"][1:] += padded * (inputs["cache_position"][0] > 0)
        return inputs

    def prepare(self, *args, attention_mask=None, **kwargs):
        return add(
            super(type(self), self).prepare_inputs_for_generation(*args, attention_mask=attention_mask, **kwargs)
        )

    def with_padding(*args, **kwargs):
        made, deltas = get_rope_index(*args, **kwargs)
        return made, deltas + padded

    if place == "subclass":
        as_subclass(talk.model, prepare_inputs_for_generation=prepare)
    elif place == "hook":
        talk.model.register_forward_pre_hook(lambda _, args, inputs: (args, add(inputs)), with_kwargs=True)
    else:
        owner_in(talk).get_rope_index = with_padding
    assert_same_as_stock(lambda: talk.check(FIRST, OTHER), PATCH)


@pytest.mark.skipif(within("5.2.0"), reason="the positions are then made before the loop")
@mends(PATCH)
def test_another_thread_between_two_steps():
    def meanwhile(_, scores):
        thread = threading.Thread(target=talk.generate, args=(OTHER,))
        thread.start()
        thread.join()
        return scores

    talk = Talk(QWEN)
    talk.check(FIRST, logits_processor=transformers.LogitsProcessorList([meanwhile]))


@mends(PATCH, helped_by=["reused-cache"])
def test_reused_cache_acts_after_another_call():
    talk = Talk(QWEN)
    cache = talk.cache_of(FIRST)
    talk.generate(OTHER)
    talk.check(FIRST + TEXT_TURN, after=FIRST, **cache, **BEAMS)


def owner_in(talk):
    return next(part for part in talk.model.modules() if "rope_deltas" in vars(part))


@pytest.mark.skipif(within("4.54.0", "4.57.0"), reason="stock's own offsets are wrong there")
def test_near_miss_rows_and_offsets_that_the_caller_has_reordered():
    def swapped():
        talk, rows = Talk(QWEN), [[-1, 5, -2, 7], [5, 9, 8, 8, 8, 8, 8, -5, 7]]
        cache, order = talk.cache_of(*rows), torch.tensor([1, 0])
        cache[CACHE].batch_select_indices(order)
        owner_in(talk).rope_deltas = owner_in(talk).rope_deltas[order]
        return talk.check(*(row + TEXT_TURN for row in rows[::-1]), after=rows[0], **cache)

    assert_stands_aside(swapped, PATCH)


@since("5.3.0")
def test_a_cropped_cache_does_not_keep_the_offset_of_a_picture_that_it_has_lost():
    genfix.apply()
    talk, row = Talk(QWEN), SYSTEM + PICTURE_TURN
    cache = talk.cache_of(SYSTEM + FIRST)
    cache[CACHE].crop(len(SYSTEM) - cache[CACHE].get_seq_length())
    talk.check(row, **cache)


@pytest.mark.parametrize("eos", [0, 99])
@mends(PATCH)
def test_a_call_without_a_mask_whose_prompt_has_the_pad_token(eos):
    talk, start = Talk(QWEN), {"attention_mask": None, "eos_token_id": eos}
    cache = talk.generate([0, *FIRST], max_new_tokens=1, **start)[CACHE]
    talk.generate(OTHER)
    turn = talk.generate([0, *FIRST, *TEXT_TURN], after=[0, *FIRST], **{CACHE: cache}, **start)
    close(turn.scores[0], Talk(QWEN).generate([0, *FIRST, *TEXT_TURN], **start).scores[0], 1e-3)


@models("qwen3_vl_moe")
def test_the_probe_leaves_no_wrapper_on_a_model_that_records_its_layers(name):
    genfix.apply()
    talk = Talk(name)
    talk.model.config.output_hidden_states = True
    cache = talk.forward_cache_of(FIRST)
    talk.generate([5, -2, 7, -1, 11])
    talk.check(FIRST + TEXT_TURN, **cache)
    assert not any(inspect.isfunction(vars(part).get("forward")) for part in talk.model.modules())


@pytest.mark.parametrize(
    ("values", "rows", "right"),
    [([1, 2], 4, [1, 1, 2, 2]), ([1, 1, 2, 2], 2, [1, 2]), ([1, 2, 2, 2], 2, None), ([1, 2], 3, None), (None, 2, None)],
)
def test_offsets_follow_rows_that_were_repeated_or_cut_back(values, rows, right):
    assert offsets.for_rows(values, rows) == right


@mends(PATCH)
def test_the_offset_of_a_long_cache_from_a_forward_pass_is_found_by_its_last_key():
    talk, first = Talk(QWEN), FIRST + [5, 9, 14] * 180
    cache = talk.forward_cache_of(first)
    talk.generate(OTHER)
    talk.check(first + TEXT_TURN, after=first, **cache)


@pytest.mark.skipif(not within("4.55.0", "4.57.0"), reason="only there is stock right in this way")
@models("qwen2-vl", "qwen2.5-vl")
def test_near_miss_a_third_turn_beside_a_rebuilt_cache_after_padding_between_turns(name):
    def third_turn():
        talk, ids = Talk(name), torch.tensor([[5, 9, 8, 15, 22, 7, 11, 12], [5, 7, 6, 0, 16, 8, 13, 14]])
        mask, cache = (ids != 0).long(), talk.cache_of(*ids[:, :3].tolist())
        talk.model.generate(ids[:, :6], attention_mask=mask[:, :6], max_new_tokens=1, **cache)
        rebuilt = transformers.DynamicCache.from_legacy_cache(cache[CACHE].to_legacy_cache())
        options = {CACHE: rebuilt, "cache_position": torch.arange(6, 8), "max_new_tokens": 3, **SCORED}
        output = talk.model.generate(ids[:, 6:], attention_mask=mask, output_logits=True, **options)
        return talk.judge([[token for token in row if token] for row in ids.tolist()], output)

    assert_same_as_stock(third_turn)


@pytest.mark.parametrize("mate", [[], [[8, 8, 8, 5, 9, 7, 6, 9, 14]]])
@mends(PATCH, helped_by=HELP, faulty=not within("5.23.0"))
def test_a_second_picture_after_the_cache_and_without_the_first(mate):
    talk, rows = Talk("qwen2.5-vl"), [FIRST, *mate]
    talk.check(*(row + PICTURE_TURN for row in rows), after=FIRST, **talk.cache_of(*rows))


@pytest.mark.skipif(not within("5.3.0", "5.6.0"), reason="only there is a picture's time found by masking tokens")
@models("qwen3_omni_moe")
@mends(PATCH, helped_by=HELP)
def test_a_picture_after_a_cached_video_whose_offset_is_no_whole_number(name):
    talk = Talk(name)
    new = talk.inputs(PICTURE_TURN)
    video = {
        "pixel_values_videos": new["pixel_values"].repeat(3, 1),
        "video_grid_thw": torch.tensor([[3, 4, 4]]),
        "video_second_per_grid": torch.tensor([1.25 / talk.model.config.position_id_per_seconds]),
    }
    first = torch.tensor([[5, 62, *[61] * 12, 63, 9]])
    cache = talk.model.generate(first, attention_mask=torch.ones_like(first), **video, max_new_tokens=1, **SCORED)
    ids = torch.cat([first, new["input_ids"]], dim=1)
    call = {**new, "input_ids": ids, "attention_mask": torch.ones_like(ids), "max_new_tokens": 1, **SCORED}
    right = Talk(name).model.generate(**call, **video).scores[0]
    close(talk.model.generate(**call, **{CACHE: cache[CACHE]}).scores[0], right, 1e-3)


@mends(PATCH, helped_by=HELP, faulty=not within("5.23.0"))
def test_a_new_picture_in_a_padded_batch():
    talk, rows = Talk("qwen2-vl"), [FIRST, OTHER]
    talk.check(*(row + PICTURE_TURN for row in rows), **talk.cache_of(*rows))


# FIRST has nine tokens. Its picture fills the fourth to the seventh, and takes two positions.
@pytest.mark.parametrize(
    ("kept", "cropped", "has_ids", "on_the_model", "may_probe", "right"),
    [
        (([-2], [7]), 0, False, [-4], False, [-2]),
        (([-2], [7]), 1, False, [-4], False, None),
        (([-2], [7]), 2, False, [-2], False, [-2]),
        (([-2], [7]), 3, False, [-2], False, None),
        (([-2], [7]), 1, True, [-4], False, [-2]),
        (([-2], [7]), 6, True, [-4], False, [0]),
        (([-2], None), 0, True, [-4], False, [-2]),
        (([-2], None), 1, True, [-4], False, None),
        (([-2], None), 1, True, [-4], True, [-2]),
        (([-5], [6]), 0, True, [-4], False, None),  # The cache was filled again with another prompt.
        (([-5], [6]), 0, True, [-4], True, [-2]),
        (([-5], [7]), 1, True, [-4], True, [-2]),
        (([-5], [7]), 0, True, [-2], True, [-2]),
        ((None, None), 0, True, None, False, None),
    ],
)
def test_the_offset_kept_with_a_cache_holds_while_nothing_contradicts_it(
    kept, cropped, has_ids, on_the_model, may_probe, right
):
    talk = Talk("qwen2-vl")
    call = {**talk.inputs(FIRST + TEXT_TURN, after=FIRST), **talk.cache_of(FIRST)}
    ids = call.pop("input_ids")
    offsets.keep_with(call[CACHE], *kept)
    if cropped:
        call[CACHE].crop(-cropped)
    talk.model.train(not may_probe)
    assert offsets.of_the_cache(talk.model, 1, ids if has_ids else None, call, on_the_model) == right


@pytest.mark.parametrize(
    ("cached", "has_the_picture", "is_told"),
    [(3, True, True), (4, True, False), (6, True, False), (7, True, True), (2, False, False), (7, False, True)],
)
def test_no_offset_is_told_inside_a_picture_or_for_placeholders_without_theirs(cached, has_the_picture, is_told):
    genfix.apply(PATCH)
    talk = Talk("qwen2-vl")
    call = {**talk.inputs(FIRST, after=FIRST * (not has_the_picture)), **talk.cache_of(FIRST)}
    call[CACHE].crop(cached - 9)
    found = conversation.continued(talk.model, call.pop("input_ids"), call, None, is_whole=True)
    assert (found and found.offsets) == ([-2] if is_told else None)


def test_embeddings_with_padding_between_the_turns_get_the_offset_and_no_positions():
    genfix.apply(PATCH)
    talk = Talk("qwen2-vl")
    call = {**embedded(talk.model, talk.inputs([*FIRST, 0, 7])), **talk.cache_of(FIRST)}
    found = conversation.continued(talk.model, torch.ones(1, 0).long(), call, None, is_whole=False)
    assert found == ([-2], None, False)


@pytest.mark.parametrize("offset", [-1, 0, 2])
@pytest.mark.parametrize("has_a_mask", [False, True])
def test_a_picture_after_the_cache_starts_where_the_conversation_has_got_to(offset, has_a_mask):
    talk = Talk("qwen2-vl")
    call = {**talk.inputs(SYSTEM + PICTURE_TURN), "token_type_ids": None}
    call |= {} if has_a_mask else {"attention_mask": None}
    whole, after = positions.computed_after(talk.model, call.pop("input_ids"), call, len(SYSTEM), [offset])
    time, height, width = (whole[-3:, 0, len(SYSTEM) :] - offset).tolist()
    assert (time, height, width) == ([3, 4, 5, 5, 5, 5, 7, 8], [3, 4, 5, 5, 6, 6, 7, 8], [3, 4, 5, 6, 5, 6, 7, 8])
    assert after == [offset - 2]


@pytest.mark.parametrize("beams", [1, 2])
def test_the_models_deltas_give_each_rows_offset_without_its_padding(beams):
    talk = Talk(QWEN)
    talk.model(**talk.inputs(FIRST, OTHER))
    deltas = owner_in(talk).rope_deltas.repeat_interleave(beams, dim=0)
    found = positions.offsets_from(talk.model, deltas, talk.inputs(FIRST, OTHER)["attention_mask"])
    assert found == [-2] * beams + [-4] * beams


@pytest.mark.parametrize(
    ("prepared", "has_a_text_axis"), [(None, False), ((4, 4), False), ((3, 4, 4), False), ((4, 4, 4), True)]
)
def test_the_first_pass_gets_positions_for_its_drafts_and_beams_in_the_shape_that_it_had(prepared, has_a_text_axis):
    whole = torch.tensor([[0, 1, 2, 3, 3], [0, 1, 2, 3, 4], [0, 1, 2, 3, 3]])[:, None]
    inputs = {"input_ids": torch.ones(4, 4), "position_ids": prepared and torch.full(prepared, 9)}
    made = positions.for_the_first_pass(whole, inputs | Talk("qwen2-vl").cache_of(SYSTEM))["position_ids"]
    right = [[9, 9, 9, 9]] * has_a_text_axis + [[3, 3, 5, 6], [3, 4, 5, 6], [3, 3, 5, 6]]
    assert made.transpose(0, 1).tolist() == [right] * 4
    assert positions.for_the_first_pass(whole, {**inputs, CACHE: transformers.DynamicCache()}) == {}


@pytest.mark.parametrize(
    ("mask", "lacking"), [([[0, 1, 1], [1, 1, 1]], [[1], [0]]), ([[0, 1], [1, 1]], None), (None, None)]
)
def test_what_the_deltas_lack_is_measured_only_beside_a_mask_of_the_whole_pass(mask, lacking):
    made, deltas = torch.tensor([[7, 0, 1], [0, 1, 1]]).expand(4, -1, -1), torch.tensor([[-1], [-1]])
    shortfall = padding.measured(made, mask and torch.tensor(mask), deltas)
    assert (shortfall and shortfall.amounts.tolist()) == lacking


@models("qwen2_5_omni")
def test_a_sound_takes_a_position_for_each_placeholder(name):
    ids = torch.tensor([[5, 58, 59, 59, 57, 9]])  # Eight frames fill the two placeholders between 58 and 57.
    made, after = positions.computed(toy(name), ids, {"feature_attention_mask": torch.ones(1, 8).long()}, as_text=0)
    assert (made[-3:, 0].tolist(), after) == ([list(range(6))] * 3, [0])


@pytest.mark.parametrize("last", [(7, 2, 3), (2, 7, 3), (2, 3, 7)])
def test_the_offset_follows_the_axis_that_ends_last(last):
    spatial = torch.tensor([[[0, end]] for end in last])
    assert positions.offsets_after(spatial, None) == [6]

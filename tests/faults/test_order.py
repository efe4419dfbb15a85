"""For each constraint of genfix/faults/order.py, a call that is right in that order and wrong in the other."""

import copy
from unittest import mock

import pytest
import torch
import transformers

import genfix
from genfix import toys
from genfix.engine.core import ENGINE
from genfix.faults.order import CONSTRAINTS
from genfix.support.cache.cache_state import layer_tensors
from genfix.toys import speech as speech_toys
from genfix.toys.pipelines import texts
from genfix.toys.speech import recording, timeline, transcribe
from genfix.toys.vision import chat
from tests.faults.caches.calls import CACHE, assert_as_without_a_cache, model_of, second_turn
from tests.faults.caches.recurrent_models import recurrent_model
from tests.faults.multimodal.talks import BEAMS, FIRST, PICTURE_TURN, Talk
from tests.faults.pipelines import (
    ANY_TO_ANY,
    DOCUMENTS,
    GREEDY,
    IMAGE_TEXT,
    TEXT,
    TEXT_TO_TEXT,
    TWO_BEST,
    VISUAL_QUESTIONS,
)
from tests.faults.speech.listening import BASICS, LONG, true_timeline
from tests.support import SCORED, close, fails, needs, within

CALLS = {}


def orders(outer, inner, *releases, helped_by=(), **arguments):
    """The call shows that `outer` must wrap `inner`, on these releases among those that need both."""

    def register(call):
        CALLS[outer, inner] = lambda: call(**arguments), releases or ("4.40.0",), helped_by
        return call

    return register


@orders("beam-done-mask", "beam-dead-candidates")
def constrained_batch_with_early_stopping():
    allowed = [[7, 7, 6, 5, 2], [7, 2], [7, 7, 8, 2]], [[6, 8, 2]]

    def answers(model, *rows):
        def continuations(index, ids):
            new = ids[1:].tolist()
            return [answer[len(new)] for answer in allowed[rows[index]] if answer[:-1][: len(new)] == new] or [toys.EOS]

        beams = {"num_beams": 2, "num_return_sequences": 2, "early_stopping": True, "length_penalty": 0.0}
        prompts = [("yes", "no")[row] for row in rows]
        return toys.answers(model, *prompts, max_new_tokens=6, prefix_allowed_tokens_fn=continuations, **beams)

    for model in (toys.random_model(seed=seed) for seed in range(5)):
        assert answers(model, 0, 1) == answers(model, 0) + answers(model, 1)


@orders("recurrent-turn", "reused-cache", "5.6.0")
def hybrid_whose_whole_prompt_is_cached():
    assert_as_without_a_cache(model_of("jamba"), "whole")


@orders("recurrent-turn", "assisted-stop", "4.54.0", "5.13.0")
def streamed_drafts_of_a_recurrent_model():
    streamer = transformers.TextIteratorStreamer(toys.tokenizer())
    assert_as_without_a_cache(recurrent_model("lfm2"), "lookup", streamer=streamer)


@orders("recurrent-turn", "recurrent-beams", "5.5.0", "5.13.0")
def second_turn_of_a_mamba_with_traced_beams():
    patches = ["recurrent-turn", "recurrent-beams"]
    with genfix.patched(only=[]):
        search = transformers.GenerationMixin._beam_search
        tracer = mock.patch.object(
            transformers.GenerationMixin, "_beam_search", lambda *args, **kwargs: search(*args, **kwargs)
        )
        with tracer, genfix.patched(only=patches):
            second_turn(recurrent_model("mamba"), [5, 9, 14, 3], [7, 8, 9], num_beams=3, num_return_sequences=3)


@orders("reused-cache", "sliding-window-drafts", "4.57.0", helped_by=["assisted-stop"])
def drafts_that_pass_the_window_after_a_whole_cached_prompt():
    assert_as_without_a_cache(model_of("mistral", sliding_window=12), "whole", "lookup")


@orders("sliding-window-drafts", "assisted-stop")
def stop_inside_a_draft_past_the_window():
    model = model_of("mistral")
    model.lm_head.register_forward_hook(lambda _, __, logits: logits.index_fill(-1, torch.tensor(5), 9))
    options = {"prompt_lookup_num_tokens": 4, "max_new_tokens": 9, **toys.stop_string("the the")}
    options[CACHE] = transformers.DynamicCache(config=model.config)
    assert toys.answers(model, "sky the the the the the the sky the", eos_token_id=99, **options) == ["the"]


@orders("picture-rows", "picture-after-cache", "4.49.0", "5.0.0", helped_by=["reused-cache"])
@orders("picture-rows", "picture-history", "5.0.0", "5.18.0", helped_by=["reused-cache"])
@orders("reused-cache", "picture-history", "5.3.0", helped_by=["picture-rows"], more=[], beams={})
def turn_with_the_whole_chats_pictures(more=PICTURE_TURN, beams=BEAMS):
    talk = Talk("llava")
    talk.check(FIRST + more, **talk.cache_of(FIRST), **beams)


@orders("embeds-drafts", "assisted-stop", "4.49.0", "4.50.0")
def stop_inside_a_draft_beside_a_picture_in_the_cache():
    talk, row = Talk("mllama"), [-1, 5, 12]
    stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: torch.tensor([ids.shape[1] >= 5])])
    assistant = Talk("mllama").model
    vars(assistant.generation_config).update(num_assistant_tokens=4, assistant_confidence_threshold=0.0)
    cut = talk.generate(row, assistant_model=assistant, max_new_tokens=4, stopping_criteria=stop)[CACHE]
    whole = talk.generate(row, max_new_tokens=2)[CACHE]
    assert [keys.shape for keys in layer_tensors(cut, "keys")] == [keys.shape for keys in layer_tensors(whole, "keys")]


@orders("recurrent-turn", "picture-history", "5.5.0", "5.15.0")
def turn_of_a_hybrid_with_the_whole_chats_pictures():
    talk = Talk("llava on lfm2")
    cache, (pictures, _) = talk.cache_of(FIRST), talk.count_work()
    talk.check(FIRST + PICTURE_TURN, **cache)
    assert pictures == [2]


@orders("pipeline-return-tensors", "pipeline-constructor-options", "5.0.0")
def return_tensors_false_beside_the_constructors_return_type():
    pipe, call = ANY_TO_ANY.build(return_full_text=False), {"text": chat(0), "generate_kwargs": dict(GREEDY)}
    assert pipe(**copy.deepcopy(call), return_tensors=False) == pipe(**call)


@orders("pipeline-constructor-options", "pipeline-caller-arguments", "4.54.0")
@orders("pipeline-constructor-options", "pipeline-dict-output", "4.54.0", return_dict_in_generate=True)
@orders("pipeline-constructor-options", "pipeline-stop-strings", "4.54.0", stop_strings=["xyz"])
@orders("pipeline-constructor-options", "pipeline-max-length", "4.54.0", max_length=40)
def inherited_option_that_conflicts_only_with_a_batch(**options):
    pipe = IMAGE_TEXT.build(generate_kwargs={"prompt_lookup_num_tokens": 2})
    limit = {} if "max_length" in options else {"max_new_tokens": 2}
    assert len(IMAGE_TEXT.call(pipe, IMAGE_TEXT.items(2), {"do_sample": False, **limit, **options}, batch_size=2)) == 2


@orders("pipeline-constructor-options", "pipeline-whole-stop", "4.54.0", "5.0.0")
def stop_beside_the_constructors_options():
    pipe = IMAGE_TEXT.build(generate_kwargs={"prompt_lookup_num_tokens": 2})
    assert len(IMAGE_TEXT.call(pipe, IMAGE_TEXT.items(2), GREEDY, batch_size=2, stop_sequence="xyz")) == 2


@orders("pipeline-constructor-options", "pipeline-option-order", "4.54.0", "5.16.0")
def the_same_where_the_checkpoints_limit_conflicts_too():
    pipe = IMAGE_TEXT.build(checkpoint_options={"max_new_tokens": 2}, generate_kwargs={"prompt_lookup_num_tokens": 2})
    options = {"min_new_tokens": 3, "eos_token_id": list(range(toys.WORD_COUNT - 1))}
    assert len(IMAGE_TEXT.call(pipe, IMAGE_TEXT.items(2), options, batch_size=2)) == 2


@orders("pipeline-option-order", "pipeline-max-length", "4.40.0", "5.16.0", helped_by=["explicit-config"])
def samples_from_a_greedy_checkpoint_up_to_a_length():
    pipe = TEXT.build(checkpoint_options={"do_sample": False})
    assert len(pipe("the sky", num_return_sequences=2, max_length=5)) == 2


@orders("pipeline-donut-batch", "pipeline-dict-output", task=DOCUMENTS)
@orders("pipeline-image-padding", "pipeline-dict-output", "4.40.0", "5.3.0", task=VISUAL_QUESTIONS)
def scores_of_a_batch_that_runs_in_groups(task):
    batched, alone = (task.records(GREEDY | SCORED, batch_size=size) for size in (3, 1))
    for (one,), (other,) in zip(batched, alone, strict=True):
        close(one["scores"][0], other["scores"][0])


@orders("pipeline-donut-batch", "pipeline-max-length", task=DOCUMENTS)
@orders("pipeline-image-padding", "pipeline-max-length", "4.40.0", "5.3.0", task=VISUAL_QUESTIONS)
def max_length_of_a_batch_that_runs_in_groups(task):
    pipe = task.build(checkpoint_options={"suppress_tokens": list(range(5))}, max_length=20)
    items = [task.item(0), {**task.item(1), "question": "the sky " * 10}, task.item(2)]
    batched, alone = (texts(task.call(pipe, items, batch_size=size))[0] for size in (3, 1))
    assert batched == alone


@orders("pipeline-dict-output", "pipeline-whole-stop", "4.52.0", "5.0.0")
def stop_of_a_beam_beside_scores():
    pipe, options = TEXT_TO_TEXT.build(), {**TWO_BEST, "num_return_sequences": 3, "max_new_tokens": 8}
    scored, plain = (
        pipe(TEXT_TO_TEXT.item(1), return_tensors=True, stop_sequence="very", **options, **more)
        for more in (SCORED, {})
    )
    assert [one["generated_token_ids"].tolist() for one in scored] == [
        one["generated_token_ids"].tolist() for one in plain
    ]


@orders("pipeline-dict-output", "pipeline-candidate-rows", "4.47.0", "5.13.0")
def several_answers_with_scores():
    assert IMAGE_TEXT.answers(TWO_BEST | SCORED) == IMAGE_TEXT.right(TWO_BEST)


@orders("pipeline-input-forms", "pipeline-prefill-string", "4.52.0", "5.0.0")
def prefilled_chats_from_a_generator():
    chats = ([*chat(index), {"role": "assistant", "content": "maybe"}] for index in range(2))
    results = IMAGE_TEXT.build()(text=chats, generate_kwargs=dict(TWO_BEST))
    assert all(text.startswith("maybe") for records in results for text in texts(records))


@orders("penalty-padding", "bad-words-start")
def banned_sequence_that_holds_the_pad_token():
    model = toys.scripted_model(choices={"blue": {"sky": 2.0, "sea": 1.0}})
    banned = [toys.tokens("<pad> blue sky")]
    assert toys.answers(model, "blue", "the sea", max_new_tokens=1, bad_words_ids=banned)[0] == "sky"


@orders("asr-empty-audio", "asr-resample")
def empty_audio_at_another_rate():
    assert transcribe({"raw": recording(0), "sampling_rate": 8000}, chunk_length_s=30)["text"] == ""


@orders("asr-long-batch", "asr-long-times", helped_by=BASICS)
def times_of_a_long_file_before_a_short_one():
    results = transcribe([recording(40, **LONG), recording(4, the=0)], return_timestamps=True, batch_size=2)
    assert list(map(timeline, results)) == [true_timeline(LONG), true_timeline({"the": 0})]


@orders("asr-long-batch", "asr-language", "4.49.0", helped_by=BASICS)
def languages_of_a_long_file_and_a_short_one():
    files = [recording(40, **LONG), recording(4, mer=0)]
    results = transcribe(files, return_timestamps=True, return_language=True, batch_size=2)
    assert [result["chunks"][0]["language"] for result in results] == ["english", "french"]


@orders("whisper-fallback-rows", "whisper-thresholds", helped_by=BASICS)
def silence_beside_a_retry_with_one_threshold():
    files = speech_toys.features(recording(33, the=31), recording(33, very=0))
    options = {"no_speech_threshold": 0.5, "temperature": (0.0, 0.01, 100.0), "compression_ratio_threshold": 1.5}
    rows = speech_toys.whisper().generate(files, attention_mask=torch.ones(2, 3300), return_timestamps=True, **options)
    silent, retried = (speech_toys.tokenizer().decode(row[row < len(speech_toys.WORDS)].long()) for row in rows)
    assert (silent, retried.count("very") < 10) == (" the", True)


def test_each_constraint_has_a_call_and_each_call_a_constraint():
    assert CALLS.keys() == {(outer, inner) for outer, inner, _ in CONSTRAINTS}


@pytest.mark.parametrize(("outer", "inner"), CALLS)
def test_the_other_order_is_wrong(outer, inner):
    call, releases, helped_by = CALLS[outer, inner]
    if not (needs(outer) and needs(inner) and within(*releases)):
        pytest.skip("the two do not meet on this release")
    with genfix.patched(only=[outer, inner, *helped_by]):
        call()
    swapped = [{outer: inner, inner: outer}.get(name, name) for name in ENGINE._order]
    with mock.patch.object(ENGINE, "_order", swapped), genfix.patched(only=[outer, inner, *helped_by]):
        assert fails(call), "the order makes no difference"

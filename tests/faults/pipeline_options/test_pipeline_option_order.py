import pickle

import pytest
import transformers

import genfix
from genfix import toys
from genfix.faults.pipeline_options.pipeline_option_order.fix import misses
from genfix.toys.pipelines import make, texts, voice
from tests.faults.pipelines import CAPTIONS, IMAGE_TEXT, TEXT_TO_TEXT, each
from tests.support import assert_same_as_stock, assert_stands_aside, hits_of, mends, only_where_needed, within

PATCH = "pipeline-option-order"


def shares(checkpoint_options=(), of_task=None, call=(), **constructor):
    """The words that follow ":" in 40 tries. Sampling at the pipeline's 0.7 gives both."""
    model = toys.scripted_model(choices={":": {"yes": 0.3, "no": 0.0}})
    model.generation_config.update(**dict(checkpoint_options))
    model.config.task_specific_params = of_task and {"text-generation": of_task}
    pipe = make("text-generation", model, tokenizer=toys.tokenizer(), **constructor)
    results = pipe([":"] * 40, batch_size=40, max_new_tokens=1, return_tensors=True, **dict(call))
    return {toys.spell(records[0]["generated_token_ids"][-1:]) for records in results}


@pytest.mark.parametrize("sources", [{}, {"of_task": {"do_sample": True}}, {"do_sample": False}])
def test_near_miss_no_two_sources_differ(sources):
    assert_stands_aside(lambda: shares(**sources), PATCH)


@mends(PATCH)
def test_the_constructor_beats_the_task():
    assert shares(of_task={"do_sample": True}, do_sample=False) == {"yes"}


def test_the_call_beats_the_constructor_and_the_task_beats_the_checkpoint():
    genfix.apply(PATCH)
    assert shares(do_sample=False, call={"do_sample": True}) == {"yes", "no"}
    assert shares(of_task={"do_sample": True}, do_sample=False, call={"temperature": 2.0}) == {"yes"}
    if not within("5.20.0"):  # From then on, no task's parameters are read.
        assert shares({"do_sample": True, "temperature": 0.01}, {"temperature": 2.0}) == {"yes", "no"}


@mends(PATCH, faulty=not within("5.16.0"))
def test_the_checkpoint_beats_the_pipeline():
    assert shares({"do_sample": True, "temperature": 0.01}) == {"yes"}


@mends(PATCH, helped_by=["explicit-config"], faulty=not within("5.16.0"))
def test_a_checkpoint_that_says_not_to_sample():
    assert shares({"do_sample": False}) == {"yes"}


@mends(PATCH)
def test_the_constructors_config_holds_and_is_not_changed():
    config = transformers.GenerationConfig(do_sample=True, temperature=0.01)
    before = config.to_dict()
    assert shares(of_task={"do_sample": True, "temperature": 2.0}, generation_config=config) == {"yes"}
    assert config.to_dict() == before


@each(TEXT_TO_TEXT, IMAGE_TEXT, CAPTIONS)
@mends(PATCH, faulty=within("4.54.0", "5.16.0"))
def test_the_siblings_take_the_checkpoints_limit_and_beams(task):
    options = {"max_new_tokens": 3, "num_beams": 2}
    assert texts(task.call(task.build(checkpoint_options=options), task.items(1))) == task.right(options, 1)


def writer(checkpoint_options=(), of_task=None, **constructor):
    model = toys.random_model(eos=None)
    model.generation_config.update(**dict(checkpoint_options))
    model.config.task_specific_params = of_task and {"text-generation": of_task}
    return make("text-generation", model, tokenizer=toys.tokenizer(), **constructor)


THREE = {"max_new_tokens": 3}
BEFORE_5_16 = pytest.mark.skipif(within("5.16.0"), reason="stock takes the checkpoint's value too")


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("sources", "call"),
    [
        pytest.param({"checkpoint_options": {"temperature": 0.0}}, {"do_sample": True, **THREE}, marks=BEFORE_5_16),
        pytest.param(
            {"checkpoint_options": {"do_sample": False}}, {"num_return_sequences": 2, **THREE}, marks=BEFORE_5_16
        ),
        pytest.param({"checkpoint_options": {"do_sample": False}}, {"temperature": 3.0, **THREE}, marks=BEFORE_5_16),
        ({"of_task": {"do_sample": True}, "do_sample": False}, {"num_return_sequences": 2, **THREE}),
        pytest.param({"checkpoint_options": {"do_sample": False}, "num_return_sequences": 2}, THREE, marks=BEFORE_5_16),
        ({"of_task": {"num_beams": 3}, "num_beams": 2}, {"num_return_sequences": 3, **THREE}),
        (
            {"of_task": {"num_beams": 1}, "num_beams": 2},
            {"streamer": transformers.TextStreamer(toys.tokenizer()), **THREE},
        ),
        ({"of_task": {"num_beams": 2}, "num_beams": 1}, {"prompt_lookup_num_tokens": 2, "batch_size": 2, **THREE}),
        ({"of_task": {"max_new_tokens": 5}, "max_new_tokens": 2}, {"min_new_tokens": 3}),
        ({"of_task": {"max_new_tokens": 5}, "max_new_tokens": 2}, {"min_length": 5}),
        ({"of_task": {"max_new_tokens": 5}, "max_new_tokens": 127}, {}),
        ({"of_task": {"max_length": 6}, "max_length": 2}, {}),
    ],
)
def test_a_value_that_does_not_go_with_the_call_yields_to_stocks(sources, call):
    prompts = ["the sky"] * call.get("batch_size", 1)
    assert_same_as_stock(lambda: writer(**sources)(prompts, **call), [PATCH, "explicit-config"])


@pytest.mark.skipif(not within("4.52.0", "4.57.0"), reason="these searches have left the library")
@pytest.mark.parametrize("call", [{"num_beam_groups": 2, "diversity_penalty": 1.0}, {"force_words_ids": [[5]]}])
def test_one_beam_yields_to_a_search_that_needs_several(call):
    sources = {"of_task": {"num_beams": 2, "do_sample": False}, "num_beams": 1}
    assert_same_as_stock(lambda: writer(**sources)("the sky", **call, **THREE), PATCH)


@pytest.mark.parametrize(
    "call", [{"min_new_tokens": 2}, {"min_length": 4}, {"do_sample": True, "num_return_sequences": 2}]
)
@mends(PATCH)
def test_a_value_that_just_fits_holds_also_after_a_pickle(call):
    stored = pickle.dumps(writer(of_task={"max_new_tokens": 5}, max_new_tokens=2))
    assert b"genfix" not in stored
    assert len(pickle.loads(stored)("the sky", return_tensors=True, **call)[0]["generated_token_ids"]) == 4


@only_where_needed(PATCH)
def test_a_value_that_was_assigned_since_does_not_yield():
    genfix.apply(PATCH)
    pipe = writer(of_task={"max_new_tokens": 5}, max_new_tokens=2)
    pipe.generation_config.max_new_tokens = 1
    assert len(pipe("the sky", return_tensors=True, min_new_tokens=3)[0]["generated_token_ids"]) == 3


@only_where_needed(PATCH)
@BEFORE_5_16
def test_a_temperature_of_zero_is_greedy_unless_sampling_was_asked_for():
    genfix.apply()
    assert (
        shares({"temperature": 0.0})
        == shares(of_task={"do_sample": True, "temperature": 2.0}, temperature=0.0)
        == {"yes"}
    )
    assert shares({"temperature": 0.0}, do_sample=True) == {"yes", "no"}


@pytest.mark.skipif(not within("4.52.0", "5.16.0"), reason="only there does stock sample from such a checkpoint")
def test_near_miss_assigned_candidates_from_a_greedy_checkpoint():
    def candidates(**call):
        pipe = writer(checkpoint_options={"do_sample": False})
        pipe.generation_config.num_return_sequences = 2
        return pipe("the sky", max_new_tokens=3, **call)

    assert_same_as_stock(candidates)
    assert_same_as_stock(lambda: candidates(do_sample=True))


@pytest.mark.skipif(not within("4.52.0", "5.16.0"), reason="only there does stock sample from such a checkpoint")
@mends(PATCH, helped_by=["explicit-config"])
def test_the_calls_beams_allow_for_candidates_from_a_greedy_checkpoint():
    def candidates(**call):
        pipe = writer(checkpoint_options={"do_sample": False})
        pipe.generation_config.num_return_sequences = 2
        return texts(pipe("the sky", max_new_tokens=5, num_beams=2, **call))

    assert candidates() == candidates() == candidates(do_sample=False)


def test_near_miss_a_minimum_beside_both_of_the_checkpoints_limits():
    def text():
        pipe = writer(checkpoint_options={"max_length": 4, "max_new_tokens": 3})
        return pipe("is the sea very deep", do_sample=False, min_new_tokens=9)

    if not within("4.52.0", "5.0.0"):
        pytest.skip("only there does the constructor drop `max_new_tokens`")
    assert_same_as_stock(text)


def test_near_miss_a_pipeline_that_does_not_generate_is_made_once():
    class Counting(transformers.FeatureExtractionPipeline):
        def _sanitize_parameters(self, **options):
            seen.append(options)
            return super()._sanitize_parameters(**options)

    seen = []
    with genfix.patched(only=PATCH):
        Counting(model=toys.random_model(), tokenizer=toys.tokenizer(), device="cpu")
    assert len(seen) == 1


@only_where_needed(PATCH)
def test_each_call_of_a_corrected_pipeline_counts_a_hit():
    with genfix.patched(only=PATCH):
        pipe = writer(of_task={"max_new_tokens": 5}, max_new_tokens=2)
    assert hits_of(PATCH, lambda: pipe("the sky")) == 1


@pytest.mark.skipif(not within("4.55.0", "5.0.0"), reason="only there does a temperature of 0 end the sampling")
def test_one_beam_yields_to_candidates_that_a_temperature_of_zero_makes_greedy():
    def candidates():
        pipe = TEXT_TO_TEXT.build(checkpoint_options={"num_beams": 1, "temperature": 0.0}, do_sample=True)
        return TEXT_TO_TEXT.call(pipe, TEXT_TO_TEXT.items(1), num_return_sequences=2, **THREE)

    assert_same_as_stock(candidates, [PATCH, "explicit-config"])


@only_where_needed(PATCH)
def test_it_misses_only_a_pipeline_that_was_made_before_it():
    earlier = toys.pipeline(toys.random_model())
    genfix.apply(PATCH)
    assert (misses(earlier), misses(toys.pipeline(toys.random_model()))) == (True, False)


@only_where_needed(PATCH)
def test_it_does_not_miss_a_pipeline_that_settles_no_options():
    without_a_config = toys.pipeline(toys.random_model())
    without_a_config.generation_config = None
    assert not any(map(misses, (voice(), without_a_config)))


@pytest.mark.parametrize(("name", "of_task", "own"), [("prefix", "no", "yes"), ("return_full_text", True, False)])
def test_near_miss_the_task_and_the_constructor_differ_in_what_is_no_option_of_generate(name, of_task, own):
    def text():
        return writer(of_task={name: of_task}, **{name: own})(" sky", do_sample=False, **THREE)

    assert_stands_aside(text, PATCH)


@only_where_needed(PATCH)
def test_near_miss_a_call_with_a_config_of_its_own_takes_no_value_back():
    def text():
        call = {"generation_config": transformers.GenerationConfig(max_new_tokens=3), "min_new_tokens": 4}
        return writer(of_task={"max_new_tokens": 5}, max_new_tokens=2)("the sky", do_sample=False, **call)

    assert_same_as_stock(text, PATCH)


@only_where_needed(PATCH)
def test_a_temperature_of_zero_for_a_greedy_task_never_turns_into_sampling():
    genfix.apply([PATCH, "explicit-config"])
    pipe = writer(of_task={"do_sample": False, "temperature": 2.0}, temperature=0.0)
    with pytest.raises(ValueError, match="num_return_sequences"):
        pipe("the sky", num_return_sequences=2, **THREE)


@only_where_needed(PATCH)
def test_a_config_for_the_constructor_counts_there_and_in_each_call_though_it_changes_nothing():
    pipes = []
    assert hits_of(PATCH, lambda: pipes.append(writer(generation_config=transformers.GenerationConfig()))) == 1
    assert hits_of(PATCH, lambda: pipes[0]("the sky", **THREE)) == 1

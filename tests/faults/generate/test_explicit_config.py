import copy
import gc
import pickle

import pytest
import torch
import transformers
from transformers import GenerationConfig

import genfix
from genfix import toys
from genfix.faults.generate.explicit_config.fix import _can_return, misses
from genfix.support import generation_config
from tests.support import (
    as_subclass,
    assert_same_as_stock,
    assert_stands_aside,
    mends,
    only_where_needed,
    outcome,
    since,
    within,
)

PATCH = "explicit-config"


def sampling_model():
    model = toys.scripted_model(choices={":": {"yes": 0.1, "no": 0.0}})
    model.generation_config.update(do_sample=True, max_new_tokens=1, suppress_tokens=[toys.token("maybe")])
    return model


def assigned():
    config = GenerationConfig(max_new_tokens=1)
    config.do_sample = False
    return config


def updated():
    config = GenerationConfig(max_new_tokens=1)
    config.update(do_sample=False)
    return config


MAKERS = {
    "constructor": lambda: GenerationConfig(do_sample=False, max_new_tokens=1),
    "assignment": assigned,
    "update": updated,
    "dict": lambda: GenerationConfig.from_dict({"do_sample": False, "max_new_tokens": 1}),
    "copy": lambda: copy.copy(assigned()),
    "deep copy": lambda: copy.deepcopy(assigned()),
    "pickle": lambda: pickle.loads(pickle.dumps(assigned())),
}


def distinct_answers(model, config, **options):
    return set(toys.answers(model, *[":"] * 20, generation_config=config, **options))


@since("4.48.0")  # Some earlier releases' LLaVA takes no prompt without a picture.
def test_near_miss_a_composite_models_default_length_is_as_stock():
    def generate():
        vision = transformers.CLIPVisionConfig(image_size=8, patch_size=4, **SMALL)
        text = transformers.LlamaConfig(vocab_size=50, eos_token_id=None, **SMALL)
        config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_index=49)
        model = transformers.LlavaForConditionalGeneration(config)
        return model.eval().generate(input_ids=LONG_PROMPT[:, :9])

    assert_same_as_stock(generate)


@since("4.50.0")
def test_near_miss_a_config_given_to_from_pretrained_keeps_the_default_length(tmp_path):
    toys.random_model(eos=None).save_pretrained(tmp_path)

    def generate():
        config = GenerationConfig(do_sample=False)
        model = transformers.GPT2LMHeadModel.from_pretrained(tmp_path, generation_config=config)
        return model.eval().generate(LONG_PROMPT)

    assert_same_as_stock(generate)


@pytest.mark.parametrize("rebuild", [GenerationConfig.from_dict, lambda values: GenerationConfig(**values)])
def test_near_miss_the_defaults_in_a_dump_are_nobodys_choice(rebuild):
    model = sampling_model()
    assert_same_as_stock(lambda: sorted(distinct_answers(model, rebuild(GenerationConfig(max_new_tokens=1).to_dict()))))


@pytest.mark.parametrize("maker", MAKERS)
@mends(PATCH)
def test_a_value_that_was_set_holds(maker):
    assert distinct_answers(sampling_model(), MAKERS[maker]()) == {"yes"}


@since("4.50.0")
@mends(PATCH)
def test_a_max_length_that_equals_the_default():
    model = toys.random_model(eos=None)
    assert (
        model.generate(**toys.batch(model, [5, 6, 7]), generation_config=GenerationConfig(max_length=20)).shape[1] == 20
    )


@since("4.50.0")
def test_near_miss_unset_values_come_from_the_model_and_the_call_wins_over_both():
    genfix.apply(PATCH)
    model = sampling_model()
    assert distinct_answers(model, GenerationConfig(num_beams=1, eos_token_id=None)) == {"yes", "no"}
    assert distinct_answers(model, assigned(), do_sample=True) == {"yes", "no"}
    assert model.generation_config.do_sample


@mends(PATCH, faulty=within("4.52.0"))
def test_a_pipeline_keeps_what_its_constructor_was_told():
    pipe = transformers.pipeline("text-generation", sampling_model(), tokenizer=toys.tokenizer(), do_sample=False)
    results = pipe([":"] * 20, batch_size=20, return_tensors=True, max_new_tokens=1)
    assert {records[0]["generated_token_ids"][-1] for records in results} == {toys.token("yes")}


def test_a_config_is_saved_byte_for_byte_as_stock_saves_it(tmp_path):
    def saved():
        config = assigned()
        config.save_pretrained(tmp_path)
        return (tmp_path / "generation_config.json").read_bytes(), vars(config), repr(config), hash(config)

    assert outcome(saved, [PATCH])[0] == outcome(saved, [])[0]


def test_a_pickle_loads_without_genfix_and_notes_die_with_their_config():
    genfix.apply(PATCH)
    gc.collect()
    notes = len(generation_config._explicit_names)
    data = pickle.dumps(assigned())
    assert len(generation_config._explicit_names) == notes
    genfix.revert()
    assert b"genfix" not in data
    assert pickle.loads(data) == assigned()


SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
LONG_PROMPT = torch.arange(3, 33)[None]


@pytest.mark.parametrize("duplicate", [lambda config: config, copy.deepcopy])
@mends(PATCH)
def test_a_change_to_a_dump_of_the_models_own_config_holds(duplicate):
    model = sampling_model()
    model.generation_config._from_model_config = False  # as in a checkpoint with settings of its own
    config = GenerationConfig(**{**model.generation_config.to_dict(), "do_sample": False})
    assert distinct_answers(model, duplicate(config)) == {"yes"}


@mends(PATCH)
def test_a_models_temperature_of_zero_does_not_end_sampling():
    model = sampling_model()
    model.generation_config.temperature = 0.0
    config = GenerationConfig(temperature=1.0, do_sample=True, max_new_tokens=1)
    assert distinct_answers(model, config) == {"yes", "no"}


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("make", "noted"),
    [
        (lambda: GenerationConfig(), []),
        (lambda: GenerationConfig(top_k=50, transformers_version="4.50.0"), ["top_k"]),
        (lambda: GenerationConfig(top_k=50, _from_model_config=False), ["top_k"]),
        (lambda: GenerationConfig(top_k=50, _from_model_config=True), []),
        (lambda: GenerationConfig(**GenerationConfig().to_dict()), ["transformers_version"]),
        (lambda: GenerationConfig(**part_of_a_dump(0.6)), ["transformers_version"]),
        (lambda: GenerationConfig.from_model_config(toys.random_model().config), []),
    ],
)
def test_which_values_count_as_somebodys_choice(make, noted):
    genfix.apply(PATCH)
    assert list(generation_config.explicit_values(make())) == noted
    assert list(generation_config.explicit_values(copy.copy(make()))) == noted


def part_of_a_dump(share):
    values = list(GenerationConfig().to_dict().items())
    return {**dict(values[: int(share * len(values))]), "_from_model_config": False}


@only_where_needed(PATCH)
def test_a_short_list_of_values_is_no_dump():
    genfix.apply(PATCH)
    assert "max_length" in generation_config.explicit_values(GenerationConfig(**part_of_a_dump(0.4)))


@only_where_needed(PATCH)
def test_the_callers_config_stays_and_nothing_is_logged(caplog, monkeypatch):
    genfix.apply(PATCH)
    monkeypatch.setattr(transformers.logging.get_logger("transformers"), "propagate", True)
    model, config = sampling_model(), assigned()
    with caplog.at_level("WARNING", "transformers"):
        used, _ = model._prepare_generation_config(generation_config=config)
    assert (used.do_sample, config.to_dict()) == (False, assigned().to_dict())
    assert "'do_sample': True" not in caplog.text


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("of_model", "chosen", "samples"),
    [
        ({"temperature": 0.0, "do_sample": True}, {"temperature": 1.0}, True),
        ({"temperature": 0.0, "do_sample": False}, {"temperature": 1.0}, False),
        ({"temperature": 0.0, "do_sample": False}, {"temperature": 1.0, "do_sample": True}, True),
        ({"temperature": 0.0, "do_sample": True}, {"temperature": 1.0, "do_sample": False}, False),
    ],
)
def test_whether_a_chosen_temperature_samples(of_model, chosen, samples):
    genfix.apply(PATCH)
    model = toys.random_model()
    vars(model.generation_config).update(of_model)
    used, _ = model._prepare_generation_config(generation_config=GenerationConfig(**chosen))
    assert (used.temperature, used.do_sample) == (1.0, samples)


@pytest.mark.parametrize("values", [{}, {"max_length": 5}, {"max_length": 20, "max_new_tokens": 2}])
def test_near_miss_lengths_that_stock_reads_rightly(values):
    model = toys.random_model(eos=None)
    inputs = toys.batch(model, [5, 6])
    assert_stands_aside(lambda: model.generate(**inputs, generation_config=GenerationConfig(**values)), PATCH)


@only_where_needed(PATCH)
def test_near_miss_an_assistants_config():
    def run():
        config = assigned()
        config.is_assistant = True
        return sampling_model()._prepare_generation_config(generation_config=config)[0].do_sample

    assert_stands_aside(run, PATCH)


def test_near_miss_a_subclass_with_its_own_way_to_be_copied():
    def copies():
        ways = {"__setstate__": lambda self, state: vars(self).update(state), "__reduce__": lambda _: (dict, ())}
        return [type(copy.copy(as_subclass(assigned(), **{name: way}))).__name__ for name, way in ways.items()]

    assert_stands_aside(copies, PATCH)
    assert_stands_aside(lambda: type(GenerationConfig().__reduce_ex__(2)[2]), PATCH)


@only_where_needed(PATCH)
def test_a_default_length_that_was_put_back_and_leaves_no_room():
    def run():
        model = toys.random_model(eos=None)
        model.generation_config.max_length = 50
        model.generation_config.max_length = 20
        return model.generate(torch.full((1, 20), 5))

    assert_stands_aside(run, PATCH)


@pytest.mark.parametrize(
    ("checkpoint_options", "chosen", "rows"),
    [
        ({"do_sample": True}, {"do_sample": False}, 1),
        ({"num_beams": 2}, {"num_beams": 1}, 1),
        ({"num_beams": 2, "do_sample": True}, {"do_sample": False}, 2),
        ({"num_beams": 2, "do_sample": True}, {"num_beams": 1}, 2),
    ],
)
@only_where_needed(PATCH)
def test_the_checkpoints_number_of_sequences_yields_to_a_mode_that_cannot_give_them(checkpoint_options, chosen, rows):
    genfix.apply(PATCH)
    model = toys.random_model(eos=None)
    model.generation_config.update(**checkpoint_options, num_return_sequences=2)
    assert len(model.generate(torch.tensor([[5]]), GenerationConfig(**chosen, max_new_tokens=2))) == rows


@only_where_needed(PATCH)
def test_the_callers_two_beams_can_return_the_checkpoints_two_sequences():
    genfix.apply(PATCH)
    model = toys.random_model(eos=None)
    model.generation_config.update(do_sample=True, num_return_sequences=2)
    config = GenerationConfig(do_sample=False, num_beams=2, max_new_tokens=2)
    assert len(model.generate(torch.tensor([[5]]), config)) == 2


@only_where_needed(PATCH)
def test_near_miss_a_config_whose_own_sequences_need_the_checkpoints_sampling():
    def rows():
        model, config = toys.random_model(), GenerationConfig(do_sample=False, max_new_tokens=2)
        model.generation_config.do_sample, config.num_return_sequences = True, 2
        return model.generate(**toys.batch(model, [5, 6]), generation_config=config)

    assert_same_as_stock(rows, PATCH)


@since("4.50.0")
def test_near_miss_a_chosen_temperature_leaves_the_mode_to_the_checkpoint():
    model = sampling_model()
    model.generation_config.temperature = 0
    with genfix.patched(only=[PATCH]):
        config, _ = model._prepare_generation_config(GenerationConfig(max_new_tokens=1, top_k=50))
    assert config.do_sample is model._prepare_generation_config(GenerationConfig(max_new_tokens=1))[0].do_sample


@since("4.57.0")
@only_where_needed(PATCH)
def test_near_miss_samples_that_need_the_checkpoints_beams_as_the_temperature_is_zero():
    model = toys.random_model(eos=None)
    vars(model.generation_config).update(num_beams=2, num_return_sequences=2, transformers_version="4.57.0")
    config = GenerationConfig(do_sample=True, num_return_sequences=2, max_new_tokens=2)
    config.num_beams, config.temperature = 1, 0.0
    assert_stands_aside(lambda: model.generate(**toys.batch(model, [5, 6]), generation_config=config), PATCH)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("name", "of_pipeline", "of_model", "is_missed"),
    [
        ("do_sample", False, True, True),
        ("do_sample", False, False, False),
        ("do_sample", True, False, False),
        ("max_time", None, 9.0, False),
        ("_from_model_config", False, True, False),
        ("transformers_version", transformers.__version__, "4.0.0", False),
    ],
)
def test_an_earlier_pipeline_is_missed_if_the_model_would_replace_one_of_its_values(
    name, of_pipeline, of_model, is_missed
):
    pipeline = toys.pipeline(toys.random_model())
    pipeline.generation_config, pipeline.model.generation_config = GenerationConfig(), GenerationConfig()
    setattr(pipeline.generation_config, name, of_pipeline)
    setattr(pipeline.model.generation_config, name, of_model)
    assert misses(pipeline) is is_missed


@only_where_needed(PATCH)
def test_a_pipeline_is_not_missed_if_it_or_its_value_is_newer_than_the_patch():
    unmarked, earlier = GenerationConfig(), toys.pipeline(sampling_model())
    genfix.apply(PATCH)
    later = toys.pipeline(sampling_model())
    earlier.generation_config = later.generation_config = unmarked
    assert (misses(earlier), misses(later)) == (True, False)
    earlier.generation_config = GenerationConfig(do_sample=False)
    assert not misses(earlier)


@only_where_needed(PATCH)
@pytest.mark.parametrize(
    ("of_call", "of_config", "of_model", "can"),
    [
        ({}, {}, {}, False),
        ({}, {}, {"num_beams": 3}, True),
        ({}, {"num_beams": 2}, {"num_beams": 3}, False),
        ({"num_beams": 3}, {"num_beams": 2}, {}, True),
        ({}, {}, {"do_sample": True}, True),
        ({}, {"do_sample": True}, {}, True),
        ({}, {"do_sample": True}, {"num_beams": 2}, False),
        ({}, {"do_sample": True}, {"temperature": 0}, False),
        ({}, {"do_sample": True, "temperature": 0.5}, {"temperature": 0}, True),
        ({"temperature": 0}, {"do_sample": True}, {}, False),
        ({}, {"do_sample": True, "prompt_lookup_num_tokens": 2}, {}, False),
        ({"prompt_lookup_num_tokens": 2}, {"do_sample": True}, {}, False),
    ],
)
def test_three_sequences_need_three_beams_or_plain_sampling(of_call, of_config, of_model, can):
    config, models_config = GenerationConfig(), GenerationConfig()
    vars(config).update(of_config)
    vars(models_config).update(of_model)
    assert _can_return(3, of_call, config, models_config) is can


@only_where_needed(PATCH)
def test_many_values_without_the_private_one_of_a_dump_are_each_a_choice():
    values = {name: value for name, value in part_of_a_dump(0.6).items() if name != "_from_model_config"}
    genfix.apply(PATCH)
    assert "max_length" in generation_config.explicit_values(GenerationConfig(**values))


def test_near_miss_a_subclass_with_a_slot_keeps_it_in_a_copy():
    class Slotted(GenerationConfig):
        __slots__ = ("owner",)

    def copied():
        config = Slotted(do_sample=False)
        config.owner = "me"
        return copy.copy(config).owner, copy.copy(config).do_sample

    assert_same_as_stock(copied, PATCH)

import copy
import gc
import pickle

import pytest
import transformers
from transformers import GenerationConfig

import genfix
from genfix.doctor import toys
from genfix.patches.generation import explicit_config
from tests.support import mends, outcome, since, within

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
@mends(PATCH, faulty=False)
def test_unset_values_come_from_the_model_and_the_call_wins_over_both():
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
    notes = len(explicit_config._set_names)
    data = pickle.dumps(assigned())
    assert len(explicit_config._set_names) == notes
    genfix.revert()
    assert b"genfix" not in data
    assert pickle.loads(data) == assigned()

import copy
import lzma
import pickle
from functools import partial

import pytest
from transformers import UnbatchedClassifierFreeGuidanceLogitsProcessor as Guidance

import genfix
from genfix import toys
from tests.compat import surface
from tests.compat.stored import PICKLES, PICKLES_0_2_0, RELEASED, use
from tests.support import assert_identical, close

with_pickles = pytest.mark.skipif(not PICKLES.is_file(), reason="a pickle opens only on its transformers release")


def stored():
    return pickle.loads(lzma.decompress(PICKLES.read_bytes()))


def test_every_name_flag_exit_status_and_json_key_is_still_there(tmp_path):
    surface.prepare(tmp_path, toys)
    promised = {fact for file in RELEASED.glob("interface*.txt") for fact in file.read_text().splitlines()}
    assert promised - surface.facts(tmp_path) == set()


@with_pickles
def test_pipelines_and_processors_give_what_they_gave_also_when_copied_again():
    genfix.apply()
    for data, arguments, expected in stored()[0]:
        assert b"genfix.patches" in data
        for duplicate in (lambda thing: thing, copy.deepcopy, lambda thing: pickle.loads(pickle.dumps(thing))):
            thing = duplicate(pickle.loads(data))
            # A model's last bits depend on the CPU that runs it.
            agree = partial(close, tolerance=1e-5) if isinstance(thing, Guidance) else assert_identical
            agree(use(thing, arguments), expected)


@with_pickles
def test_a_pipeline_with_a_constructors_stop_still_stops_at_the_text():
    genfix.apply()
    data = stored()[0][0][0]
    assert b"_StopSequence" in data
    assert use(pickle.loads(data), "yes") == [{"generated_text": "yes: green sky, sea"}]


@with_pickles
def test_a_config_keeps_its_chosen_values_and_reports_and_errors_open():
    genfix.apply()
    others = pickle.loads(stored()[1])
    model = toys.scripted_model(choices={":": {"yes": 0.1, "no": 0.0}})
    model.generation_config.do_sample = True
    assert set(toys.answers(model, *[":"] * 20, generation_config=others["config"])) == {"yes"}
    assert others["report"]["guidance-rows"].state is genfix.State.APPLIED
    assert isinstance(others["error"], genfix.PatchError)


@pytest.mark.skipif(not PICKLES_0_2_0.is_file(), reason="a pickle opens only on its transformers release")
def test_what_0_2_0_stored_opens_and_gives_what_it_gave():
    genfix.apply()
    found, data = pickle.loads(lzma.decompress(PICKLES_0_2_0.read_bytes()))
    for thing, arguments, expected in found:
        agree = assert_identical if isinstance(expected, list) else partial(close, tolerance=1e-5)
        agree(use(pickle.loads(thing), arguments), expected)
    others = pickle.loads(data)
    assert not others["speech parameters"]["return_segments"]
    assert others["report"]["reused-cache"].state is genfix.State.APPLIED
    assert (type(others["error"]), type(others["difference"])) == (genfix.PatchError, genfix.Difference)


@pytest.mark.parametrize(
    "name",
    [
        "beams.parents Parents",
        "beams.watermark_beams.fix _Reorder",
        "caches.sliding_window_cache.fix _CounterShift",
        "generation.stop_strings_no_eos.fix _NoEos",
        "pipeline.pipeline_lost_inputs.fix _collate",
        "pipeline.pipeline_metadata.candidates InputFields",
        "pipeline.sharing_out _Share",
        "speech.asr_language.fix _ForTheLanguage",
        "speech.asr_long_batch.fix _collate",
        "speech.asr_long_batch.fix _Unpadded",
        "text.pipeline_stop_sequence.stop_matcher StopMatcher",
        "text.pipeline_stop_sequence.stop_rules StopRules",
    ],
)
def test_each_private_name_that_a_pickle_of_0_2_0_can_hold_is_found(name):
    module, attribute = name.split()
    assert callable(pickle.loads(f"cgenfix.faults.{module}\n{attribute}\n.".encode()))

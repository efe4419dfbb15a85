import copy
import gc

import pytest
import transformers

import genfix
from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from tests.processes import python
from tests.support import needs


@pytest.fixture(autouse=True)
def _without_the_objects_of_other_tests():
    gc.freeze()  # `gc.get_objects` then leaves them out.
    yield
    gc.unfreeze()


def test_it_names_what_is_needed_and_off_and_switches_nothing():
    before = genfix.apply(skip=["renormalize-mask", "guidance-rows", "draft-sampling"])
    with pytest.raises(genfix.PatchError, match=r"guidance-rows, renormalize-mask \(off") as caught:
        genfix.require()
    assert ("draft-sampling" in str(caught.value)) == needs("draft-sampling")
    assert genfix.status() == before
    genfix.require(only=["length-decay-mask"])
    genfix.apply()
    genfix.require()


def test_the_kill_switch_fails_it(monkeypatch):
    monkeypatch.setenv("GENFIX_SKIP", "renormalize-mask")
    genfix.apply()
    with pytest.raises(genfix.PatchError, match=r"renormalize-mask \(off: GENFIX_SKIP"):
        genfix.require()


def test_an_unsupported_patch_fails_it(monkeypatch):
    monkeypatch.setattr(transformers.LogitNormalization, "__call__", lambda self, logits: logits)
    monkeypatch.setattr("genfix.engine.problems._warned", set())
    with pytest.warns(genfix.GenfixWarning):
        genfix.apply()
    with pytest.raises(genfix.PatchError, match=r"renormalize-mask \(unsupported"):
        genfix.require()


def test_an_unknown_name_is_an_error():
    with pytest.raises(ValueError, match="did you mean"):
        genfix.require("beam-don-mask")


def test_a_patch_that_waits_for_its_module_passes():
    python("""
        import sys, genfix
        genfix.apply()
        genfix.require()
        assert genfix.status()["whisper-thresholds"].state == "pending"
        assert not any("whisper" in name for name in sys.modules if name.startswith("transformers."))
    """)


def test_a_group_stands_for_its_patches():
    genfix.apply("crashes")
    genfix.require(only="crashes")
    with pytest.raises(genfix.PatchError, match="pipeline-metadata"):
        genfix.require(only=["crashes", "fields"])


def test_strict_finds_a_pipeline_that_a_patch_cannot_reach_and_only_while_it_lives(caplog):
    def make():
        return pipeline_toys.make(
            "text-generation", toys.scripted_model(), tokenizer=toys.tokenizer(), return_tensors=False
        )

    early = make()
    early.itself = early
    genfix.apply()
    with pytest.raises(genfix.PatchError, match=r"a TextGenerationPipeline, before .*pipeline-return-tensors"):
        genfix.require(strict=True)
    genfix.require(only="crashes", strict=True)
    genfix.require()
    assert "made before patches that cannot reach them" in caplog.text
    del early
    late = [make(), copy.deepcopy(make()), pipeline_toys.voice(), toys.pipeline(toys.scripted_model())]
    genfix.require(strict=True)
    del late


def test_strict_passes_for_what_people_do_to_a_pipeline_that_was_made_in_time():
    class Own(transformers.TextGenerationPipeline):
        def _sanitize_parameters(self, **options):
            return {}, options, {}

    genfix.apply()
    edited, released = (toys.pipeline(toys.scripted_model()) for _ in range(2))
    edited.model.generation_config.top_p, released.model = 0.9, None
    own = Own(model=toys.scripted_model(), tokenizer=toys.tokenizer(), eos_token_id=2)
    genfix.require(strict=True)
    del own

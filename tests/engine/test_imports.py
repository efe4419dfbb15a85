"""The order of imports, in fresh interpreters with the real transformers."""

from tests.processes import python


def test_apply_waits_for_each_target_and_imports_none():
    python("""
        import sys, genfix
        assert {status.state for status in genfix.apply().values()} == {"pending"}
        genfix.revert("length-decay-mask")
        assert not {"torch", "transformers", "wrapt", "genfix.cli", "genfix.verify"} & sys.modules.keys()

        from transformers import GenerationConfig
        config = GenerationConfig(do_sample=False, max_new_tokens=1)  # before generate() is even imported
        from transformers import ExponentialDecayLengthPenalty, LogitNormalization
        assert hasattr(LogitNormalization.__call__, "__wrapped__")
        assert not hasattr(ExponentialDecayLengthPenalty.__call__, "__wrapped__")
        assert type(sys.modules[LogitNormalization.__module__].__loader__).__name__ == "SourceFileLoader"

        from genfix import toys
        model = toys.scripted_model(choices={":": {"yes": 0.1, "no": 0.0}})
        model.generation_config.do_sample = True
        assert set(toys.answers(model, *[":"] * 20, generation_config=config)) == {"yes"}
        toys.pipeline(model)
        from transformers import TextStreamer
        waiting = [status.reason for status in genfix.status().values() if status.state == "pending"]
        assert all("transformers.models." in reason or "transformers.pipelines." in reason for reason in waiting)
        assert genfix.status()["pipeline-stop-strings"].state == "applied"  # though its other pipelines may wait
    """)


def test_a_processor_used_alone_is_patched_without_generate():
    python("""
        import genfix, torch
        genfix.apply()
        from transformers import EncoderRepetitionPenaltyLogitsProcessor
        penalty = EncoderRepetitionPenaltyLogitsProcessor(2.0, torch.tensor([[0], [1]]))
        assert penalty(torch.zeros(4, 1).long(), torch.ones(4, 2)).tolist() == [[2, 1], [2, 1], [1, 2], [1, 2]]
    """)


def test_a_target_whose_import_had_no_callback_is_patched_at_the_next_one():
    python("""
        import sys, genfix, transformers
        genfix.apply("length-decay-mask")
        watcher = sys.meta_path.pop(0)
        from transformers.generation.logits_process import ExponentialDecayLengthPenalty
        assert not hasattr(ExponentialDecayLengthPenalty.__call__, "__wrapped__")
        sys.meta_path.insert(0, watcher)
        import transformers.generation.streamers
        assert hasattr(ExponentialDecayLengthPenalty.__call__, "__wrapped__")
    """)


def test_apply_while_another_thread_imports_a_target():
    python("""
        import importlib, sys, threading, time, genfix
        name = "transformers.generation.logits_process"
        importer = threading.Thread(target=importlib.import_module, args=(name,))
        importer.start()
        while name not in sys.modules and importer.is_alive():
            time.sleep(0.0005)
        genfix.apply()
        importer.join()
        assert hasattr(sys.modules[name].LogitNormalization.__call__, "__wrapped__")
    """)


def test_a_text_program_imports_no_other_pipeline_or_model_because_of_genfix():
    program = """
        import sys, genfix
        from genfix import toys
        {}
        toys.completion("yes", "yes ! </s>")
        print(sorted(m for m in sys.modules if m.startswith(("transformers.pipelines.", "transformers.models."))))
    """
    assert (
        python(program.format("genfix.apply(strict=True); genfix.require()")).stdout
        == python(program.format("")).stdout
    )


def test_a_program_with_no_text_pipeline_gets_the_patches_of_its_own():
    python("""
        import sys, genfix
        from genfix.engine.catalog import PATCHES
        from genfix.support.pipelines.targets import IMAGE_TEXT, SPEECH
        genfix.apply()
        import transformers.generation.utils
        for kind in (SPEECH, IMAGE_TEXT):
            __import__(kind.module)
            own = [name for name, patch in PATCHES.items() if any(t.module == kind.module for t in patch.targets)]
            assert own and not [name for name in own if genfix.status()[name].state == "pending"]
    """)

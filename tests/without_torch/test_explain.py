import json

import pytest

from genfix.cli import main
from genfix.engine.catalog import PATCHES
from genfix.engine.lookup import find, manual_entry
from genfix.engine.upstream import MEANINGS, changes
from tests.processes import python


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("Reused_Cache", "reused-cache"),
        ("past_key_values", "reused-cache"),
        ("right-padding", "pipeline-padding-side"),
        ("sampling rate", "asr-resample"),
        ("index -1 is out of bounds", "reused-cache"),
        ("IndexError: index -1 is out of bounds for dimension 0 with size 0", "reused-cache"),
        ("Traceback ...\nAttributeError: 'DynamicCache' object has no attribute 'seen_tokens'", "cache-accessors"),
        ("KeyError: 0", "pipeline-unbatch"),
        ("#41298", "asr-resample"),
        ("https://github.com/huggingface/transformers/pull/41298", "asr-resample"),
        ("my whisper timestamps are wrong", "asr-long-times"),
        ("the pipeline is ignoring max_length", "pipeline-max-length"),
        ("batch gives different output than single", "penalty-padding"),
        ("stop-strings-bytes, penalty-padding", "penalty-padding"),
        ("whisper timestamps wrong", "whisper-word-times"),
        ("streamer loses spaces", "streamer-spaces"),
        ("beam search repeats in a batch", "beam-done-mask"),
    ],
)
def test_the_entry_is_among_the_first(query, name):
    assert name in find(query)[:5]


@pytest.mark.parametrize("name", PATCHES)
def test_each_patch_is_found_by_its_symptom_and_its_numbers(name):
    assert name in find(manual_entry(PATCHES[name]).rpartition("Symptom: ")[2])[:3]
    assert all(name in find(str(number)) for number in PATCHES[name].upstream)


@pytest.mark.parametrize("query", ["", "the", "99999", "banana bread", "CUDA out of memory"])
def test_nothing_matches(query, capsys):
    assert main(["explain", query]) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)


def test_the_state_is_that_of_the_installed_release_under_the_variable(tmp_path):
    (folder := tmp_path / "transformers-4.52.4.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: transformers\nVersion: 4.52.4\n")
    code = """
        import sys
        from genfix.cli import main
        assert main(["explain", "beam-done-mask"]) == main(["explain", "sampling", "rate", "--json"]) == 0
        assert not {"torch", "transformers"} & set(sys.modules)
    """
    text, brace, rest = python(code, path=[tmp_path], GENFIX="crashes").stdout.partition('{\n  "query"')
    assert text.startswith("beam-done-mask: off (transformers 4.52.4)")
    assert json.loads(brace + rest)["patches"]["asr-resample"]["state"] == "not-needed"


def test_each_verdict_is_known_and_names_a_patch_exactly_if_one_corrects_it():
    numbers = [change.number for change in changes() if change.number]
    assert len(set(numbers)) == len(numbers)
    for change in changes():
        assert change.verdict in MEANINGS
        assert bool(change.patches) == (change.verdict == "patched")
        assert set(change.patches) <= PATCHES.keys()


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("37370", "Use 4.51.2"),
        ("#40002", "never in a release"),
        ("GPT-J static cache", "34799"),
        ("46790", "assisted-stop"),
    ],
)
def test_a_change_of_upstream_has_its_verdict(query, words, capsys):
    assert main(["explain", query]) == 0
    assert words in capsys.readouterr().out

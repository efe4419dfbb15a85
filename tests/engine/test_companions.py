import logging

import pytest

import genfix
from genfix import toys
from genfix.toys.pipelines import texts
from tests.support import only_where_needed

pytestmark = only_where_needed("pipeline-padding-side")


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr("genfix.engine.companions._logged", set())
    return lambda: [
        record.getMessage() for record in caplog.records if (record.name, record.levelno) == ("genfix", logging.WARNING)
    ]


def test_a_missing_companion_gets_one_line_and_a_note_and_stays_off(warnings):
    pipe = toys.pipeline(toys.scripted_model("yes ! </s>", "<pad> . </s>"), padding_side="right")
    report = genfix.apply("pipeline-stop-strings")
    genfix.status()
    (line,) = warnings()
    assert "pipeline-stop-strings without" in line
    assert "pipeline-padding-side" in line
    assert "pipeline-padding-side" in report["pipeline-stop-strings"].reason
    assert report["pipeline-padding-side"].state == "off"
    options = {"stop_strings": ["sky is"], "batch_size": 2, "do_sample": False, "max_new_tokens": 2}
    assert texts(pipe(["the sky is", "yes"], **options))[1] == ["yes."]  # The model continues the padding.


def test_a_whole_selection_and_the_trials_of_compare_get_none(warnings):
    genfix.apply()
    genfix.compare(lambda: 1, only="pipeline-stop-strings")
    assert warnings() == []

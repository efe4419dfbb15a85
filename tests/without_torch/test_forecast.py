"""`genfix status --release`, which needs no transformers."""

import json

import pytest

from genfix import startup
from genfix.cli import main


def forecast(capsys, *arguments):
    exit_status = main(["status", "--json", "--release", *arguments])
    out, err = capsys.readouterr()
    return exit_status, json.loads(out)["patches"], err


@pytest.mark.parametrize(
    ("release", "state", "is_needed"),
    [("4.49.0", "not-covered", False), ("4.52", "applied", True), ("v5.27.1", "applied", True)],
)
def test_each_patch_says_whether_that_release_needs_it(capsys, release, state, is_needed):
    exit_status, patches, _ = forecast(capsys, release)
    assert (exit_status, patches["beam-pad-fill"]["state"], patches["beam-pad-fill"]["needed"]) == (0, state, is_needed)
    assert patches["draft-sampling"]["needed"] is False


def test_a_frozen_list_fails_the_check_for_a_release_that_needs_more(capsys, monkeypatch):
    names = [name for name, patch in forecast(capsys, "4.53.3")[1].items() if patch["needed"]]
    monkeypatch.setenv("GENFIX", ",".join(names))
    monkeypatch.setattr(startup, "routes", ["genfix.pth"])
    assert forecast(capsys, "4.53.3", "--check")[0] == 0
    exit_status, patches, err = forecast(capsys, "4.54.1", "--check")
    assert (exit_status, patches["asr-resample"]["state"], "asr-resample" in err) == (1, "off", True)


def test_releases_outside_the_tested_ones(capsys):
    assert forecast(capsys, "4.30.0")[0] == 1
    assert "untested" in forecast(capsys, "9.0.0")[2]
    assert main(["status", "--release", "latest"]) == 2
    assert "such as 4.57.6" in capsys.readouterr().err

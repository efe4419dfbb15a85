import json
import sys

import pytest
import transformers

from genfix.cli import main
from tests import processes


def test_status_shows_versions_start_up_and_what_apply_does(capsys):
    assert main(["status"]) == 0
    assert f"transformers {transformers.__version__}" in (text := capsys.readouterr().out)
    assert "Start-up: off" in text
    assert main(["status", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["versions"]["transformers"], result["startup"]["on"]) == (transformers.__version__, False)
    assert result["patches"]["pipeline-metadata"]["state"] == "applied"


def test_an_unsupported_patch_is_a_failure(capsys, monkeypatch):
    monkeypatch.setattr(transformers.LogitNormalization, "__call__", lambda self, ids: ids)
    assert main(["status", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["patches"]["renormalize-mask"]["state"] == "unsupported"


@pytest.mark.parametrize(
    ("variables", "has_a_route", "complaint"),
    [
        ({"GENFIX": "1"}, True, ""),
        ({"GENFIX": "1"}, False, "GENFIX is set, but no route ran"),
        ({}, True, "GENFIX is unset"),
        ({"GENFIX": "1", "GENFIX_SKIP": "all"}, True, "renormalize-mask"),
    ],
)
def test_check_fails_unless_start_up_gives_all_that_is_needed(variables, has_a_route, complaint):
    start = "import genfix.startup; genfix.startup.start(); " * has_a_route
    code = start + "from genfix.cli import main; raise SystemExit(main(['status', '--check']))"
    result = processes.run(sys.executable, "-c", code, variables=variables, cwd=processes.ROOT)
    assert (result.returncode, complaint in result.stderr) == (bool(complaint), True)

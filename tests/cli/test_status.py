import json

import transformers

from genfix.cli import main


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

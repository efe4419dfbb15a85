import json
import sys

import pytest
from packaging.version import Version

from genfix.engine.catalog import PATCHES
from genfix.engine.planning import out_of_range
from tests.processes import ROOT, package_claiming, python, run


@pytest.mark.parametrize(
    ("patch", "version", "state"),
    [
        ("encoder-penalty-rows", "4.40.0.dev0", None),
        ("encoder-penalty-rows", "5.19.0.dev0", None),
        ("encoder-penalty-rows", "5.19.0rc1", None),
        ("encoder-penalty-rows", "5.19.0", "not-needed"),
        ("encoder-penalty-rows", "5.19.0+fork", "not-needed"),
        ("beam-done-mask", "4.49.0", "not-needed"),
        ("beam-done-mask", "4.50.0.dev0", None),
        ("beam-done-mask", "4.53.3", None),
        ("beam-dead-candidates", "4.49.0", "not-covered"),
        ("length-decay-mask", "7.0.0", None),
    ],
)
def test_which_releases_get_a_patch(patch, version, state):
    status = out_of_range(PATCHES[patch], Version(version))
    assert (status and status.state) == state


@pytest.mark.parametrize(("version", "reason"), [("4.39.3", "older than 4.40"), ("nightly", "cannot be read")])
def test_an_unusable_release_is_left_alone_with_one_warning(tmp_path, version, reason):
    code = "import genfix; genfix.apply(); import transformers; print(*set(genfix.apply().values()))"
    result = python(code, path=[package_claiming(tmp_path, version)])
    assert "unsupported" in result.stdout
    assert reason in result.stdout
    assert result.stderr.count("GenfixWarning") == 1


def test_without_transformers_every_command_says_why():
    hide = "import sys; sys.modules['transformers'] = None\n"
    assert "transformers is not installed" in python(hide + "import genfix; print(genfix.apply())").stdout
    command = hide + "from genfix.cli import main; sys.exit(main())"
    status, doctor = (run(sys.executable, "-c", command, name, "--json", cwd=ROOT) for name in ("status", "doctor"))
    assert (status.returncode, doctor.returncode) == (1, 1)
    assert {entry["state"] for entry in json.loads(status.stdout)["patches"].values()} == {"unsupported"}
    assert doctor.stderr == "genfix: transformers is not installed.\n"

"""Start-up from the checkout, through `sitecustomize`. tests/installs has the `.pth` route."""

import sys

import pytest

from genfix.engine.catalog import PATCHES
from tests.processes import ROOT, package_claiming, python, succeed

SITE = ROOT / "genfix" / "startup" / "site"
SELECTED = "import genfix; print(*(name for name, status in genfix.status().items() if status.state != 'off'))"


@pytest.fixture
def path(tmp_path):
    return [SITE, package_claiming(tmp_path / "packages", "4.52.4")]


def test_the_command_prints_the_folder():
    assert succeed(sys.executable, "-m", "genfix", "sitecustomize", cwd=ROOT).stdout == f"{SITE}\n"


@pytest.mark.parametrize("value", ["1", " True ", "yes", "ON", "all"])
def test_words_for_on(path, value):
    assert python(SELECTED, path=path, GENFIX=value).stdout.split() == list(PATCHES)


@pytest.mark.parametrize("value", [None, "", "0", "false", "No", "off"])
def test_words_for_off(path, value):
    code = f"import sys; assert 'genfix.engine.import_watcher' not in sys.modules; import transformers; {SELECTED}"
    assert python(code, path=path, GENFIX=value).stdout.split() == []


@pytest.mark.parametrize("value", ["1", "crashes, Fields", "0.2.0"])
def test_start_up_imports_nothing_heavy_and_outlasts_find_spec(path, value):
    code = """
        import sys
        heavy = {"torch", "transformers", "wrapt", "packaging", "genfix.engine.core", "genfix.faults"}
        assert not heavy & set(sys.modules)
        import importlib.util
        assert importlib.util.find_spec("transformers") and "genfix.engine.core" not in sys.modules
        import transformers
        assert "genfix.engine.core" in sys.modules
    """
    python(code, path=path, GENFIX=value)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({"GENFIX": "beam-don-mask, Guidance_Rows"}, ["guidance-rows"]),
        ({"GENFIX": "guidance-rows,beam-pad-fill", "GENFIX_SKIP": "beam-don-mask,beam-pad-fill"}, ["guidance-rows"]),
    ],
)
def test_a_typo_gives_one_line_and_the_valid_names_apply(path, variables, expected):
    code = f"import genfix.startup; genfix.startup.start(); import transformers; {SELECTED}"
    result = python(code, path=path, flags=["-W", "error"], **variables)
    assert result.stdout.split() == expected
    assert len(result.stderr.splitlines()) == 1
    assert "did you mean 'beam-done-mask'" in result.stderr


def test_status_shows_the_kill_switch_beside_the_route(path):
    result = python("from genfix.cli import main; main(['status'])", path=path, GENFIX="1", GENFIX_SKIP="all")
    assert result.stdout.splitlines()[1] == "Start-up: on, by sitecustomize (GENFIX=1, GENFIX_SKIP=all)."


def test_a_warning_that_is_an_error_does_not_break_the_import(tmp_path):
    path = [SITE, package_claiming(tmp_path, "4.30.0")]
    assert python("import transformers; print('fine')", path=path, flags=["-W", "error"], GENFIX="1").stdout == "fine\n"


@pytest.mark.parametrize(
    ("code", "count"),
    [
        (f"genfix.revert(); import transformers; {SELECTED}", 0),
        (f"with genfix.patched(only='guidance-rows'): import transformers; {SELECTED}", 1),
        (f"with genfix.patched(only=[]): import transformers\n{SELECTED}", len(PATCHES)),
        (f"genfix.revert(); genfix.startup.start(); import transformers; {SELECTED}", 0),
    ],
)
def test_code_has_the_last_word(path, code, count):
    assert len(python(f"import genfix\n{code}", path=path, GENFIX="1").stdout.split()) == count


def hook(folder, code):
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(f"print({folder.name!r})\n{code}")
    return folder


@pytest.mark.parametrize("value", ["1", None])
def test_the_hidden_sitecustomize_runs_once_and_keeps_its_name(tmp_path, value):
    path = [SITE, SITE, hook(tmp_path / "theirs", "mark = 1"), hook(tmp_path / "hidden-by-theirs", "")]
    assert python("import sitecustomize; print(sitecustomize.mark)", path=path, GENFIX=value).stdout == "theirs\n1\n"


@pytest.mark.parametrize("tracer_first", [False, True])
def test_a_tracer_that_chains_too(tmp_path, tracer_first):
    chain = "import os, sys\nsys.path.remove(os.path.dirname(__file__))\n"
    chain += "own = sys.modules.pop('sitecustomize')\nimport sitecustomize"
    hooks = [SITE, hook(tmp_path / "tracer", chain)]
    path = [*(reversed(hooks) if tracer_first else hooks), hook(tmp_path / "users", "")]
    result = python("import genfix.startup; print(*genfix.startup.routes)", path=path, GENFIX="1")
    assert (result.stdout.split(), result.stderr) == (["tracer", "users", "sitecustomize"], "")


def test_the_line_for_a_users_own_sitecustomize(tmp_path):
    line = "import genfix.startup; genfix.startup.start()"
    assert line in (ROOT / "docs" / "deployment.md").read_text()
    result = python(
        "import genfix.startup; print(*genfix.startup.routes)", path=[hook(tmp_path / "own", line)], GENFIX="1"
    )
    assert result.stdout.endswith("a call in sitecustomize\n")


def test_the_start_file_names_the_same_entry(path):
    entry = (ROOT / "genfix" / "startup" / "genfix.start").read_text().strip()
    code = f"import pkgutil; pkgutil.resolve_name({entry!r})(); {SELECTED}"
    assert python(code, path=path[1:], GENFIX="guidance-rows").stdout == "guidance-rows\n"
    assert python(code, path=path[1:]).stdout == "\n"

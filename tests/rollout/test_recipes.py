import re

import pytest

from tests.processes import ROOT

PAGE = (ROOT / "docs" / "deployment.md").read_text(encoding="utf-8")
RECIPES = {
    name: (command, code) for name, command, code in re.findall(r"```python\n# (\S+): (.*?)\n(.*?)```", PAGE, re.DOTALL)
}


@pytest.mark.parametrize("name", ["ranks.py", "loader.py", "cluster.py"])
def test_both_workers_are_protected_and_only_through_the_variable(run, name):
    command, code = RECIPES[name]
    result = run(command, {name: code})
    assert (result.returncode, result.stdout.count("protected")) == (0, 2), result.stderr
    result = run(command.replace("GENFIX=1 ", ""), {name: code.replace('"GENFIX"', '"OTHER"')})
    assert (result.returncode, "PatchError" in result.stderr) == (1, True)

"""Runs real interpreters."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def run(*command, variables=None, **options):
    environment = {name: str(value) for name, value in {**os.environ, **(variables or {})}.items() if value is not None}
    options = {"capture_output": True, "encoding": "utf-8", "timeout": 600, "check": False, **options}
    return subprocess.run(list(map(str, command)), env=environment, **options)


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def python(code, *, path=(), flags=(), executable=sys.executable, **variables):
    """Run `code` with `path` and the checkout ahead of the usual import path."""
    folders = [*path, ROOT, *filter(None, [os.environ.get("PYTHONPATH")])]
    variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    return succeed(executable, *flags, "-c", textwrap.dedent(code), variables=variables)


def package_claiming(folder, version):
    """An empty package that calls itself that release of transformers, for rules that go by the version alone."""
    (folder / "transformers").mkdir(parents=True)
    (folder / "transformers" / "__init__.py").write_text(f"__version__ = {version!r}\n")
    return folder

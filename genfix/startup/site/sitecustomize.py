"""Starts genfix from PYTHONPATH, then runs the `sitecustomize` that this one hides."""

import os
import sys

# These two are loaded already. Their public homes in `importlib` would slow every process down.
from _frozen_importlib import module_from_spec
from _frozen_importlib_external import PathFinder


def _start_genfix(folder: str) -> None:
    # After `pip install --target`, the folder that holds genfix may join the path only later.
    path = list(sys.path)
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(folder))))
    try:
        from genfix.startup import start

        start("sitecustomize")
    except Exception as error:
        if sys.stderr is not None:
            sys.stderr.write(f"genfix: start-up failed: {error!r}\n")
    finally:
        sys.path[:] = path


def _run_the_hidden_one(folder: str) -> None:
    # A hook that chains in its turn may import this file again; none may run twice.
    visited: set[str] = vars(sys).setdefault("_genfix_sitecustomize_folders", set())
    visited.add(folder)
    folders = [os.path.abspath(entry) for entry in sys.path]
    later = folders[folders.index(folder) :] if folder in folders else folders
    for entry in later:
        spec = None if entry in visited else PathFinder.find_spec("sitecustomize", [entry])
        if spec is not None and spec.loader is not None:
            visited.add(entry)
            module = sys.modules["sitecustomize"] = module_from_spec(spec)
            spec.loader.exec_module(module)
            return


_FOLDER = os.path.dirname(os.path.abspath(__file__))
if os.environ.get("GENFIX"):
    _start_genfix(_FOLDER)
_run_the_hidden_one(_FOLDER)

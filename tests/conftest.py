import gc
import os
import sys

import pytest

import genfix

for variable in ("GENFIX", "GENFIX_SKIP"):
    os.environ.pop(variable, None)
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
gc.set_threshold(100_000)  # At the default, walking through torch's and transformers' objects takes a fifth of a run.


@pytest.fixture(autouse=True)
def _stock_and_seeded():
    gc.collect()
    gc.freeze()  # Continuous batching collects after each call, and would walk through all that is imported.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(1)
        sys.modules["torch"].manual_seed(0)
    yield
    genfix.revert()

import pytest

import genfix
from tests.harm.programs import observations, results


def reference(measure, only):
    with genfix.patched(only=only):
        return measure()


@pytest.fixture(scope="session")
def stock_results():
    return reference(results, [])


@pytest.fixture(scope="session")
def stock_observations():
    return reference(observations, [])


@pytest.fixture(scope="session")
def patched_observations():
    return reference(observations, None)

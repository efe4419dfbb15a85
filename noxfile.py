"""The project's checks. All but `pythons` share one install of torch, under .nox/."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nox

sys.path.insert(0, str(Path(__file__).parent))
from tools.environments import QUICK_TESTS, USUAL_RELEASES, Environment

PUBLISHED_MODEL_RELEASES = ("4.49.0", "4.52.4", "5.27.1")
SLOWER_TESTS = ("tests/engine", "tests/doctor", "tests/cli", "tests/compat")
IN_NEW_INTERPRETERS = (
    "tests/engine/test_imports.py",
    "tests/engine/test_new_folder.py",
    "tests/cli/test_status.py",
    "tests/cli/test_compare_function.py",
)
HARM_RELEASES = ("4.49.0", "4.52.4", "4.57.6", "5.27.1")
OLD_TORCH = Environment(torch="1.13.1", torchaudio="2.0.2", needs_numpy_1=True)

nox.options.sessions = ["lint", "types", "tests", "interpreters", "harm", "models", "installs", "pythons"]
shared_session = nox.session(venv_backend="none")


def run_module(session, *arguments, **options):
    session.run(str(Environment().prepare().python), "-m", *arguments, **options)


def releases_and_others(session, releases, others):
    """From the session's arguments, or else these."""
    named = [argument for argument in session.posargs if argument[0].isdigit()]
    return named or releases, [argument for argument in session.posargs if argument not in named] or others


def pytest_on_each(session, releases, paths, *, environment=None, settings=(), **extras):
    """Two releases at a time. Arguments that are no release go to pytest, in place of `paths`."""
    environment = (environment or Environment()).prepare()
    chosen, paths = releases_and_others(session, releases, paths)
    variables = [environment.variables(release, **extras) | dict(settings) for release in chosen]

    def run(release, env):
        command = [environment.python, "-m", "pytest", "-q", "--tb=short", "--show-capture=no", *paths]
        result = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        print(f"--- transformers {release}\n{result.stdout}{result.stderr}", flush=True)
        return release if result.returncode else None

    with ThreadPoolExecutor(2) as pool:
        if failed := list(filter(None, pool.map(run, chosen, variables))):
            session.error(f"failed on transformers {', '.join(failed)}")


@shared_session
def lint(session):
    """ruff, on all code, and the direction of the package's imports."""
    session.run(str(Environment().prepare().python.with_name("lint-imports")), "--no-cache")
    run_module(session, "ruff", "check", ".")
    run_module(session, "ruff", "format", "--check", ".")


@shared_session
def types(session):
    """Strict mypy, on the package."""
    run_module(session, "mypy")


@shared_session
def tests(session):
    """The tests on tiny models, on three transformers releases or on those named: nox -s tests -- 4.52.4"""
    pytest_on_each(
        session, USUAL_RELEASES, [*QUICK_TESTS, *SLOWER_TESTS, *(f"--ignore={p}" for p in IN_NEW_INTERPRETERS)]
    )


@shared_session
def interpreters(session):
    """The tests of imports, of `genfix status` and of comparing a function, each of which imports transformers anew."""
    pytest_on_each(session, USUAL_RELEASES, IN_NEW_INTERPRETERS)


@shared_session
def harm(session):
    """The same programs stock and patched, beside other people's code."""
    pytest_on_each(session, HARM_RELEASES, ["tests/harm"], with_peft=True)


@shared_session
@nox.parametrize("dtype", ["float16", "bfloat16"])
def half(session, dtype):
    """The patches' tests and the search's kept programs in half precision. GENFIX_TEST_DEVICE=cuda takes a GPU."""
    settings = {"GENFIX_TEST_DTYPE": dtype, "PYTEST_PLUGINS": "tests.half.placement"}
    pytest_on_each(session, USUAL_RELEASES, ["tests/faults", "tests/half"], settings=settings, with_peft=True)


@shared_session
def search(session):
    """Generated programs, stock against patched: nox -s search -- 5.27.1 --minutes 5"""
    run_module(session, "tools.search", *session.posargs)


@shared_session
def agree(session):
    """The same programs on the last release of each series, against the newest one's answers."""
    run_module(session, "tools.agree", *session.posargs)


@shared_session
def mutants(session):
    """Whether the tests fail on a seeded sample of small breakages of the fixes."""
    run_module(session, "tools.mutants", *session.posargs)


@shared_session
def corpus(session):
    """The programs of the search that are kept as tests, on their releases. `-- --grow 10` looks for more."""
    run_module(session, "tools.corpus", *session.posargs)


@shared_session
def models(session):
    """The tests on published models, which they download."""
    pytest_on_each(session, PUBLISHED_MODEL_RELEASES, ["tests/real_models"], with_peft=True)


@shared_session
def media(session):
    """Whisper on synthetic speech, which needs flite, and SmolVLM."""
    pytest_on_each(session, ["4.57.6"], ["tests/real_media"])


@shared_session
def rollout(session):
    """The recipes of docs/deployment.md: torchrun, DataLoader workers and a local Ray cluster."""
    pytest_on_each(session, ["4.57.6"], ["tests/rollout"], with_ray=True)


@shared_session
def examples(session):
    """The install commands and the examples of the README and the docs, in fresh environments."""
    run_module(session, "pytest", "-q", "tests/examples", *session.posargs)


@shared_session
def clients(session):
    """TRL, PEFT, langchain-huggingface and lm-eval, with and without GENFIX=1. docs/clients.md has the results."""
    run_module(session, "pytest", "-q", "tests/clients", *session.posargs)


@shared_session
def mistral(session):
    """The pipeline's stop with a mistral-common tokenizer."""
    pytest_on_each(session, ["4.57.6", "5.18.0"], ["tests/real_models", "-k", "mistral"], with_mistral=True)


@shared_session
def installs(session):
    """Real installs outside the checkout, and the tests that need no torch."""
    run_module(session, "pytest", "-q", *session.posargs or ("tests/installs", "tests/without_torch"))


@nox.session(python=["3.10", "3.12", "3.13"], venv_backend="venv")
def pythons(session):
    """The tests that need no torch, on other Pythons."""
    session.install("packaging", "pytest", "wrapt")
    session.run("pytest", "-q", "tests/without_torch")


@shared_session
def old_torch(session):
    """The quick tests on the oldest torch and transformers that genfix admits."""
    pytest_on_each(session, ["4.40.2"], QUICK_TESTS, environment=OLD_TORCH)


@shared_session
def matrix(session):
    """The doctor and each patch's tests at its range's ends. `-- --full` runs every release, for docs/support.md."""
    run_module(session, "tools.matrix", *session.posargs)


@shared_session
def latest(session):
    """The same on the newest release there is, and which patches that still needs."""
    run_module(session, "tools.matrix", "--latest", *session.posargs)


@shared_session
def docs(session):
    """Writes the generated pages of docs/ from the records, the verdicts and the stored results."""
    run_module(session, "tools.manual")


@shared_session
def bench(session):
    """Patched against stock: all benchmarks, or those named."""
    run_module(session, "tools.benchmarks", *session.posargs)

import json
import sys

import pytest

from genfix.engine.catalog import PATCHES
from tests.installs.environment import Environment
from tests.processes import succeed

ROUTES = "import sys; print(*getattr(sys.modules.get('genfix.startup'), 'routes', ['nothing']))"


@pytest.mark.parametrize("way", ["wheel", "sdist", "git", "editable", "uv"])
def test_each_way_to_install_starts_up_and_uninstalls_cleanly(tmp_path, source, wheel, way):
    environment = Environment(tmp_path)
    before = environment.files()
    if way == "uv":
        succeed(sys.executable, "-m", "uv", "pip", "install", "--python", environment.python, "--no-deps", wheel)
        before |= {tmp_path / ".lock"} & environment.files()  # uv's own
    else:
        sdist = next(source.glob("dist/*.tar.gz"))
        what = {"wheel": [wheel], "sdist": [sdist], "git": [f"git+{source.as_uri()}"], "editable": ["-e", source]}[way]
        environment.pip("install", "--no-deps", *what)

    assert environment.run("python", "-W", "error", "-c", ROUTES, GENFIX="1").stdout == "genfix.pth\n"
    assert environment.run("python", "-c", ROUTES).stdout == "nothing\n"
    assert (environment.site / "genfix.start").is_file()
    folder = environment.run("genfix", "sitecustomize").stdout.strip()
    assert environment.run("python", "-c", ROUTES, GENFIX="1", PYTHONPATH=folder).stdout == "genfix.pth sitecustomize\n"

    environment.pip("uninstall", "--yes", "genfix")
    assert environment.files() - before == set()


def test_a_target_folder_starts_up_through_sitecustomize(tmp_path, wheel):
    environment, target = Environment(tmp_path / "venv"), tmp_path / "target"
    environment.pip("install", "--no-deps", "--target", target, wheel)
    assert (target / "genfix" / "py.typed").is_file()
    folder = environment.run("python", "-m", "genfix", "sitecustomize", PYTHONPATH=target).stdout.strip()
    for path in (f"{folder}:{target}", folder):
        assert environment.run("python", "-c", ROUTES, GENFIX="1", PYTHONPATH=path).stdout == "sitecustomize\n"


PINS = {"transformers==4.46.3", "wrapt==1.14.1"}


@pytest.fixture(scope="module")
def production(tmp_path_factory, wheel):
    """Old pins and a tracer, and then genfix with its dependencies."""
    environment = Environment(tmp_path_factory.mktemp("production"), with_torch=True)
    environment.pip("install", "--no-compile", *PINS, "opentelemetry-distro")
    environment.pip("install", wheel)
    return environment


def test_installing_moves_no_pin_and_genfix_works_there(production):
    assert set(production.pip("freeze").stdout.split()) >= PINS
    assert production.run("genfix", "doctor", GENFIX="1").stdout.count(": fixed") > 10
    status = json.loads(production.run("genfix", "status", "--json", GENFIX="1", GENFIX_SKIP="guidance-rows").stdout)
    assert (status["startup"]["on"], status["startup"]["routes"]) == (True, ["genfix.pth"])
    assert list(status["patches"]) == list(PATCHES)
    assert [status["patches"][name]["state"] for name in ("guidance-rows", "pipeline-metadata")] == ["off", "applied"]


# No word of genfix: the variable alone must do it.
PROGRAM = """
import multiprocessing, sys, torch

def is_mended(_=None):
    from transformers import LogitNormalization
    return not LogitNormalization()(None, torch.full((1, 2), -torch.inf)).isnan().any().item()

if __name__ == "__main__" and sys.argv[1] == "children":
    for method in ("fork", "spawn"):
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.apply(is_mended))
        print(*torch.utils.data.DataLoader([0], num_workers=1, multiprocessing_context=method, collate_fn=is_mended))
elif __name__ == "__main__" and sys.argv[1] == "ranks":
    torch.distributed.init_process_group("gloo")
    count = torch.tensor(int(is_mended()))
    torch.distributed.all_reduce(count)
    if torch.distributed.get_rank() == 0:
        print("mended ranks:", int(count))
    torch.distributed.destroy_process_group()
elif __name__ == "__main__":
    from opentelemetry import trace
    print(is_mended(), type(trace.get_tracer_provider()).__name__)
"""


@pytest.fixture
def program(production):
    (production.folder / "program.py").write_text(PROGRAM)
    return "program.py"


def test_children_and_dataloader_workers_have_the_patches(production, program):
    assert production.run("python", program, "children", GENFIX="1").stdout.split() == ["True"] * 4


def test_both_ranks_under_torchrun_have_the_patches(production, program):
    torchrun = ("-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1", "--rdzv-backend=c10d")
    result = production.run(
        "python", *torchrun, "--rdzv-endpoint=127.0.0.1:0", program, "ranks", GENFIX="1", GLOO_SOCKET_IFNAME="lo"
    )
    assert "mended ranks: 2" in result.stdout


def test_opentelemetry_and_genfix_are_both_active(production, program):
    exporters = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
    result = production.run("opentelemetry-instrument", "python", program, "traced", GENFIX="1", **exporters)
    assert result.stdout.split() == ["True", "TracerProvider"]
    assert production.run("python", program, "traced").stdout.split() == ["False", "ProxyTracerProvider"]

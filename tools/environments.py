"""One environment with torch, and a folder for each transformers release to lay over it.

It needs only the standard library, as the noxfile imports it.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".nox"
USUAL_RELEASES = ("4.49.0", "4.57.6", "5.27.1")
QUICK_TESTS = ("tests/faults", "tests/laws")
_REQUIREMENTS = ROOT / "tests" / "requirements.txt"
_ADAPTERS = ("peft==0.22.0", "accelerate==1.16.0")
# cosmic-ray serves as a library, which needs neither its database nor its server.
_MUTATION_TOOLS = ("cosmic-ray==8.9.0", "parso==0.8.8", "stevedore==5.10.0", "attrs==26.1.0")


@dataclass(frozen=True)
class Environment:
    torch: str = "2.13.0"
    torchaudio: str = "2.11.0"
    needs_numpy_1: bool = False

    @property
    def python(self):
        return HOME / f"torch-{self.torch}" / "bin" / "python"

    def prepare(self):
        folder = self.python.parent.parent
        stamp, wanted = folder / "requirements.txt", f"{_REQUIREMENTS.read_text()}torchaudio=={self.torchaudio}\n"
        with _locked(folder):
            if not stamp.is_file() or stamp.read_text() != wanted:
                subprocess.run([sys.executable, "-m", "venv", folder], check=True)
                self._run("pip", "install", "--quiet", f"torch=={self.torch}", "--requirement", _REQUIREMENTS)
                self._run("pip", "install", "--quiet", "--no-deps", f"torchaudio=={self.torchaudio}")
                for library in folder.glob("lib/*/site-packages/torchaudio/lib/*.so"):
                    library.unlink()  # They are built for another torch, and resampling needs none.
                stamp.write_text(wanted)
        return self

    def variables(self, release, *, with_peft=False, with_mistral=False, with_ray=False):
        """The environment variables under which this Python imports that release, and genfix from the checkout."""
        numpy = ["numpy<2"] if self.needs_numpy_1 or release.startswith("4.42.") else []
        folders = [self._lay(release + "-numpy1" * self.needs_numpy_1, f"transformers=={release}", *numpy), ROOT]
        if with_peft or release == "4.51.0":  # That one loads no model without accelerate.
            folders.append(self._lay("adapters", "--no-deps", *_ADAPTERS))
        if with_mistral:
            folders.append(self._lay("mistral-common", "mistral-common[sentencepiece]==1.13.1"))
        if with_ray:
            folders.append(self._lay("ray", "ray==2.61.0"))
        # Without bytecode, each process takes seconds longer to import transformers.
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(HOME / "bytecode")}
        return {**os.environ, **bytecode, "PYTHONPATH": os.pathsep.join(map(str, folders)), "OMP_NUM_THREADS": "1"}

    def mutation_tools(self):
        return self._lay("mutation-tools", "--no-deps", *_MUTATION_TOOLS)

    def available_releases(self):
        """Oldest first, without pre-releases and withdrawn ones."""
        listing = self._run("pip", "index", "versions", "transformers")
        return in_order(re.search(r"Available versions: (.*)", listing)[1].split(", "))

    def _lay(self, name, *requirements):
        # Under any other last name, Hypothesis would parse the packages' sources for constants to draw.
        folder = HOME / "releases" / name / "site-packages"
        with _locked(folder):
            if not folder.is_dir():
                unfinished = folder.with_name("unfinished")  # An interrupted install must not look whole.
                shutil.rmtree(unfinished, ignore_errors=True)
                self._run(
                    "uv", "pip", "install", "--quiet", "--python", self.python, "--target", unfinished, *requirements
                )
                unfinished.rename(folder)
        return folder

    def _run(self, *command):
        result = subprocess.run([self.python, "-m", *command], capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        return result.stdout


@contextmanager
def _locked(folder):
    """Sessions run side by side, and on a clean checkout two of them can ask for the same folder at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def numbers(release):
    return tuple(int(number) for number in re.findall(r"\d+", release)[:3])


def in_order(releases):
    return sorted(releases, key=numbers)

import sys
import sysconfig

from tests.processes import run, succeed


class Environment:
    """A virtual environment outside the checkout."""

    def __init__(self, folder, *, with_torch=False):
        succeed(sys.executable, "-m", "venv", "--without-pip", folder)
        self.folder, self.python = folder, folder / "bin" / "python"
        self.site = next(folder.glob("lib/python*/site-packages"))
        if with_torch:  # It is installed once, in the environment that runs the tests.
            (self.site / "zz_torch.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, program, *arguments, check=True, **variables):
        variables = {"PYTHONPATH": None, "PATH": f"{self.folder / 'bin'}:/usr/bin:/bin", **variables}
        variables.setdefault("PYTHONDONTWRITEBYTECODE", None)  # Without bytecode, each process takes seconds longer.
        return (succeed if check else run)(
            self.folder / "bin" / program, *arguments, variables=variables, cwd=self.folder
        )

    def pip(self, *arguments):
        command = (sys.executable, "-m", "pip", "--python", self.python, *arguments)
        return succeed(*command, variables={"PYTHONPATH": None}, cwd=self.folder)

    def files(self):
        return {path for path in self.folder.rglob("*") if "__pycache__" not in path.parts}

"""`genfix sitecustomize`"""

from argparse import Namespace
from pathlib import Path

from genfix import startup


def run(arguments: Namespace) -> int:
    print(Path(startup.__file__).resolve().parent / "site")
    return 0

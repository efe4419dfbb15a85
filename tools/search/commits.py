"""Unpacks the package of another commit. It needs no torch."""

import io
import subprocess
import tarfile

from tools.environments import HOME, ROOT


def folder_of(commit):
    folder = HOME / "commits" / _git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    if not folder.is_dir():
        with tarfile.open(fileobj=io.BytesIO(_git("archive", folder.name, "genfix"))) as archive:
            archive.extractall(folder, filter="data")
    return folder


def _git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout

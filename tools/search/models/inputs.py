"""The family of a program's model, which lays out its inputs."""

from genfix.toys.multimodal import Family
from tools.search.models.media import FAMILIES
from tools.search.models.media_architectures import SHRUNK


def family_of(program):
    return (FAMILIES | SHRUNK).get(program["model"], Family())


def as_text(tokens):
    return [(token, None) for token in tokens]

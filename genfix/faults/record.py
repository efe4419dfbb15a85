"""What the engine, the doctor and the manual know of a fault."""

from typing import NamedTuple


class Releases(NamedTuple):
    first: str
    fixed_in: str | None = None

    def __str__(self) -> str:
        return f"{self.first} on" if self.fixed_in is None else f"from {self.first}, fixed in {self.fixed_in}"


class Gap(NamedTuple):
    """Releases that have the fault, and where genfix knowingly leaves it."""

    releases: Releases
    reason: str


class Target(NamedTuple):
    """A function, method or property of transformers, and the function of `fix.py` that wraps it."""

    module: str
    path: str
    wrapper: str
    # Parameters that the target must have, beyond those that the wrapper lists.
    uses: tuple[str, ...] = ()
    # A wrapper that only takes notes neither waits for the patch's other modules nor holds them back.
    only_observes: bool = False
    releases: Releases | None = None  # if not all those of the patch
    # Other attributes that the class must have. A development build may lack what its version promises.
    beside: tuple[str, ...] = ()
    adds: bool = False  # `wrapper` then names the value to add, where the attribute is missing.


class Patch(NamedTuple):
    home: str  # the `__name__` of its folder, which gives it its name
    summary: str
    releases: Releases
    targets: tuple[Target, ...]
    not_covered: Gap | None = None
    # Patches that share a target must be ordered. A wrapper sees the call before those that it goes around.
    around: "tuple[Patch, ...]" = ()
    inside: "tuple[Patch, ...]" = ()

    @property
    def name(self) -> str:
        return self.home.rpartition(".")[2].replace("_", "-")

    @property
    def subject(self) -> str:
        """The package that holds the folder."""
        return self.home.rpartition(".")[0]

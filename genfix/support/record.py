"""What the engine, the doctor and the manual know of a fault."""

from typing import Literal, NamedTuple

# What a patch can change in a call that stock completes: nothing, fields beside the tokens and text, or anything.
Effect = Literal["crashes", "fields", "outputs"]


class Releases(NamedTuple):
    first: str
    fixed_in: str | None = None

    def __str__(self) -> str:
        return f"{self.first} on" if self.fixed_in is None else f"from {self.first}, fixed in {self.fixed_in}"


class Gap(NamedTuple):
    """Releases that have the fault, but that the patch does not cover."""

    releases: Releases
    reason: str
    corrected_by: str | None = None  # Another patch, which corrects the same call there.


class Target(NamedTuple):
    """A function, method or property of transformers, and the function of `fix.py` that wraps it."""

    module: str
    path: str
    wrapper: str
    # Parameters that the target must have, beyond those that the wrapper lists.
    uses: tuple[str, ...] = ()
    # The wrapper changes no result by itself, and only prepares for the patch's others. It is
    # installed without waiting for the patch's other modules, and they do not wait
    # for it.
    only_observes: bool = False
    releases: Releases | None = None  # The target's own range, if it is not the patch's.
    # Other attributes that the class must have. A development build may lack what its version promises.
    beside: tuple[str, ...] = ()
    adds: bool = False  # `wrapper` then names the value to add, where the attribute is missing.


class Example(NamedTuple):
    """What opens the manual's entry: the patch's first demonstration, as a user would write it."""

    call: str
    release: str  # The release on which stock gives `stock`.
    stock: object  # For an error, "raises" and the start of its message.
    right: object

    def __str__(self) -> str:
        stock = self.stock if str(self.stock).startswith("raises ") else repr(self.stock)
        return f"{self.call}\n# stock {self.release}: {stock}\n# right: {self.right!r}"


class Patch(NamedTuple):
    home: str  # The `__name__` of the patch's folder, from which its name follows.
    summary: str
    releases: Releases
    targets: tuple[Target, ...]
    effect: Effect
    added_in: str  # The version of genfix that brought it.
    example: Example
    not_covered: Gap | None = None
    # The patches whose faults a call can meet once this patch has ended its crash or changed its path.
    companions: tuple[str, ...] = ()
    upstream: tuple[int, ...] = ()  # The numbers of its reports and fixes in huggingface/transformers.
    keywords: tuple[str, ...] = ()  # Further words and error texts for `genfix explain` to find it by.

    @property
    def name(self) -> str:
        return self.home.rpartition(".")[2].replace("_", "-")

    @property
    def subject(self) -> str:
        """The package that holds the folder."""
        return self.home.rpartition(".")[0]

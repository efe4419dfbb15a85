"""The decoding loops, as targets."""

from genfix.faults.modules import GENERATION
from genfix.faults.record import Releases, Target

_CONFIG = ("generation_config",)
_OLDER_MODES = Releases("4.42.0", "4.57.0")


def beam_loops(wrapper: str, uses: tuple[str, ...] = _CONFIG) -> tuple[Target, ...]:
    return (
        Target(GENERATION, "GenerationMixin._beam_search", wrapper, uses=uses),
        Target(GENERATION, "GenerationMixin._group_beam_search", wrapper, uses=uses, releases=_OLDER_MODES),
        Target(GENERATION, "GenerationMixin._constrained_beam_search", wrapper, uses=uses, releases=_OLDER_MODES),
    )


def loops_without_drafts(wrapper: str, uses: tuple[str, ...] = _CONFIG) -> tuple[Target, ...]:
    return (Target(GENERATION, "GenerationMixin._sample", wrapper, uses=uses), *beam_loops(wrapper, uses))

"""The beam scorer of 4.49 and earlier ends the search only if all beams reach a stop string at the same step, so most
answers run past it. Patched, a beam is finished at its stop string, as it is from 4.50.

Group and constrained beam search keep the fault. So does a model with neither a pad token nor EOS.

Symptom: Before 4.50, beam search runs past `stop_strings`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

_RELEASES = Releases("4.41.0", "4.50.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "The old beam scorer ends each beam at its stop string.",
    _RELEASES,
    (
        Target(
            GENERATION,
            "GenerationMixin._beam_search",
            "beam_search",
            uses=("beam_scorer", "stopping_criteria", "generation_config"),
            releases=_RELEASES,
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    keywords=("num_beams",),
    example=Example(
        'generate("one", num_beams=2, stop_strings=["STOP"])',
        release="4.49.0",
        stock="two STOP three four three",
        right="two STOP",
    ),
)

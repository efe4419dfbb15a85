"""With `do_sample=True` and an assistant model, the assistant's favourite token comes far too often: one that the model
gives 50% can get 90%. Patched, the samples follow the model's distribution. A seed gives other text than before.

Symptom: Sampling with an assistant is less varied than without.
"""

from genfix.faults.generation import assisted_stop
from genfix.faults.modules import DRAFTERS
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "Sampling with an assistant model keeps the model's distribution.",
    Releases("4.41.0", "4.45.0"),
    (
        Target(DRAFTERS, "AssistedCandidateGenerator.__init__", "init_drafter", uses=("generation_config",)),
        Target(DRAFTERS, "AssistedCandidateGenerator.get_candidates", "draft"),
    ),
    inside=(assisted_stop.PATCH,),
)

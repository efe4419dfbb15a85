"""An assistant with another tokenizer gets the main model's positions, and raises where it needs more tokens for the
prompt. Patched, it then counts its own.

Symptom: An assistant with another tokenizer raises about a tensor's size.
"""

from genfix.faults.modules import DRAFTERS
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "An assistant with another tokenizer may need more tokens than the main model.",
    Releases("5.0.0", "5.14.0"),
    (Target(DRAFTERS, "AssistedCandidateGenerator._prepare_generation_args", "prepare_draft"),),
)

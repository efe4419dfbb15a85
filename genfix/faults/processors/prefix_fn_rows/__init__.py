"""When sampling several sequences, `prefix_allowed_tokens_fn` gets the row's number as `batch_id`. Patched, it gets
the input's number, and it also works with `inputs_embeds`, which fails before 4.50.

Symptom: `prefix_allowed_tokens_fn` gets a `batch_id` beyond the batch.
"""

from genfix.faults.modules import GENERATION, PROCESSORS
from genfix.faults.processors import penalty_padding
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "prefix_allowed_tokens_fn gets the input's number as batch_id when sampling several sequences.",
    Releases("4.40.0", "5.24.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "build_processors",
            uses=("generation_config", "input_ids_seq_length", "logits_processor"),
        ),
        Target(
            PROCESSORS, "PrefixConstrainedLogitsProcessor.__call__", "constrain", releases=Releases("4.40.0", "4.50.0")
        ),
    ),
    inside=(penalty_padding.PATCH,),
)

"""With beams or several samples, `encoder_repetition_penalty` gives row i the source of input i and leaves the
later rows unpenalised. Patched, each row gets its own input's source. A model that lays out its rows in another way, as
RAG and Dia do, stays as stock has it. Called directly, the processor raises a `ValueError` if the row count is no
multiple of the source count.

Symptom: `encoder_repetition_penalty` has little effect with beams or several samples.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION, PROCESSORS

PATCH = Patch(
    __name__,
    "encoder_repetition_penalty treats every beam and sample by its own source.",
    Releases("4.40.0", "5.19.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "get_logits_processor",
            uses=("generation_config", "logits_processor"),
            only_observes=True,
        ),
        Target(PROCESSORS, "EncoderRepetitionPenaltyLogitsProcessor.__call__", "penalize"),
    ),
    effect="outputs",
    added_in="0.1.0",
    example=Example(
        "# Each input favours its own first word.\n"
        'generate(["yes :", "no :"], do_sample=True, num_return_sequences=2, encoder_repetition_penalty=2.0)',
        release="4.57.6",
        stock=["yes", "no", "maybe", "maybe"],
        right=["yes", "yes", "no", "no"],
    ),
)

"""Faults of the beam search of transformers 4.50 and later."""

from genfix.faults.modules import GENERATION
from genfix.faults.record import Target

TITLE = "Beam search"
PLACEHOLDER_SCORE = -1e9  # what stock gives an empty slot, and adds to a beam that must not go on
FINISHED_BEAMS = Target(
    GENERATION,
    "GenerationMixin._update_finished_beams",
    "update_finished_beams",
    uses=(
        "is_sent_finished",
        "next_token_hits_stopping_criteria",
        "topk_log_probs",
        "cur_len",
        "decoder_prompt_len",
        "length_penalty",
        "early_stopping",
    ),
)

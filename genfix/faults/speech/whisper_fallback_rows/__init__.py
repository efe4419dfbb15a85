"""When some rows of a batch are tried again at a higher temperature, or have ended, the others move up, and get their
neighbours' verdicts: speech is skipped, and silence gets words. One retry also ends beam search for the whole batch and
all later windows. Patched, each row is skipped, retried, conditioned and timed by its own verdict.

Symptom: With several temperatures, speech is skipped or silence gets words, in a batch only.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech import whisper_thresholds
from genfix.faults.speech.targets import in_whisper

PATCH = Patch(
    __name__,
    "In a temperature fallback, each row goes by its own verdict.",
    Releases("4.40.0"),
    (
        in_whisper("generate_with_fallback", "batch_idx_map", "generation_config", "do_condition_on_prev_tokens"),
        in_whisper(
            "_prepare_decoder_input_ids",
            "batch_idx_map",
            "do_condition_on_prev_tokens",
            "current_segments",
            "init_tokens",
        ),
        in_whisper("_postprocess_outputs", "generation_config"),
        in_whisper("_need_fallback", "index", "logits_processor", "generation_config"),
    ),
    around=(whisper_thresholds.PATCH,),
)

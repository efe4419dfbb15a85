"""When some rows of a batch are tried again at a higher temperature, or have ended, the others move up, and get their
neighbours' verdicts: speech is skipped, and silence gets words. One retry also ends beam search for the whole batch and
all later windows. Patched, each row is skipped, retried, conditioned and timed by its own verdict.

Symptom: With several temperatures, speech is skipped or silence gets words, in a batch only.
"""

from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import in_whisper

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
    effect="outputs",
    added_in="0.2.0",
    keywords=("hallucination",),
    example=Example(
        "# The first file begins with 30 s of silence. The second repeats a word, and is tried again.\n"
        "whisper.generate(two_files, temperature=(0.0, 0.01), compression_ratio_threshold=1.5, "
        "**silence_thresholds)[0]",
        release="4.57.6",
        stock=" um the",
        right=" the",
    ),
)

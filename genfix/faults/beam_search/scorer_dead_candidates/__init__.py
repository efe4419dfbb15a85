"""The fault of `beam-dead-candidates`, in the beam scorer of 4.49 and earlier. Patched, placeholder beams end the
search only once no live beam is left.

Symptom: Before 4.50, constrained beam search with `early_stopping=True` misses the best answer.
"""

from genfix.support.record import Example, Patch, Releases, Target

_RELEASES = Releases("4.40.0", "4.50.0")  # Later releases have other methods.

PATCH = Patch(
    __name__,
    "Placeholder beams do not end the search of the old beam scorer.",
    _RELEASES,
    (
        Target(
            "transformers.generation.beam_search",
            "BeamSearchScorer.process",
            "process",
            uses=("decoder_prompt_len",),
            releases=_RELEASES,
        ),
    ),
    effect="outputs",
    added_in="0.2.1",
    example=Example(
        "# Only three answers are allowed, and the longest is the likeliest.\n"
        'generate(":", num_beams=4, early_stopping=True, prefix_allowed_tokens_fn=allowed)',
        release="4.49.0",
        stock="one two </s>",
        right="one two three four five </s>",
    ),
)

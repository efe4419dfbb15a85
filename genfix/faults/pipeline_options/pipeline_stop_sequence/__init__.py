"""`stop_sequence` stops at any one of its tokens (to 4.47, at the first), and EOS no longer stops. Patched, it is a
string or a list of strings, and a row stops at the token that completes one, or at EOS. It is matched by text, also as
the tokenizer normalises it, and waits for `min_new_tokens` and `min_length`.

A stop that one token holds is that call's EOS, as on stock. In group or constrained beam search, and in all beam search
before 4.50, an EOS follows a longer stop. A `stop_sequence` given to the constructor is read then, so apply genfix
first. A pickled pipeline keeps it, and stops as stock does where genfix is missing.

Symptom: `stop_sequence` stops at a part of the string, or EOS no longer stops.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import PIPELINE_CONSTRUCTOR, TEXT_PIPELINE

PATCH = Patch(
    __name__,
    "stop_sequence stops at the whole string, and EOS still stops.",
    Releases("4.40.0", "5.20.0"),
    (
        PIPELINE_CONSTRUCTOR,
        Target(TEXT_PIPELINE, "TextGenerationPipeline._sanitize_parameters", "sanitize_parameters"),
        Target(TEXT_PIPELINE, "TextGenerationPipeline._forward", "forward"),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("assisted-stop", "pipeline-padding-side"),
    example=Example(
        'pipe("yes", stop_sequence="green sea")',
        release="4.57.6",
        stock="yes: green",
        right="yes: green sky, sea",
    ),
)

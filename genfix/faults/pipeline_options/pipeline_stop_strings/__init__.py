"""`stop_strings` raises in a pipeline, from the call, the constructor or the checkpoint, as `generate()` gets no
tokenizer. Patched, it gets the pipeline's, unless you passed one.

Symptom: In a pipeline, `stop_strings` raises "we could not locate a tokenizer".
"""

from genfix.support.pipelines.targets import OTHER_TEXT_PIPELINES, SPEECH, TEXT, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "stop_strings works in the pipelines.",
    Releases("4.41.0"),
    on((TEXT, *OTHER_TEXT_PIPELINES, SPEECH), "_forward", "forward"),
    effect="crashes",
    added_in="0.2.0",
    companions=(
        "assisted-stop",
        "pipeline-image-padding",
        "pipeline-padding-side",
        "pipeline-text-join",
        "stop-strings-bytes",
        "stop-strings-no-eos",
        "stop-strings-short",
        "stop-strings-spare-ids",
        "stop-strings-tokenizer",
    ),
    upstream=(34571, 47702),
    keywords=(
        "There are one or more stop strings, either in the arguments to `generate` or in the model's generation config",
    ),
    example=Example(
        'pipe("yes", stop_strings=["sky is"])',
        release="4.57.6",
        stock="raises ValueError: There are one or more stop strings",
        right="yes: the sky is",
    ),
)

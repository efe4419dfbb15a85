"""If neither the model nor the call has an EOS token, a row that meets a stop string runs on until its batch-mates have
stopped too. Patched, it is filled with the pad token, as it is with an EOS. With no pad token, it still runs on.

Symptom: A row goes on after its stop string while its batch-mates run.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A row of a batch ends at its stop string, also without an EOS token.",
    Releases("4.41.0"),
    (Target(GENERATION, "GenerationMixin._sample", "sample", uses=("generation_config", "stopping_criteria")),),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        'generate(["three", "one"], stop_strings=["STOP"], tokenizer=tokenizer)  # The model has no EOS.',
        release="4.57.6",
        stock=["STOP one two", "two three STOP"],
        right=["STOP <pad> <pad>", "two three STOP"],
    ),
)

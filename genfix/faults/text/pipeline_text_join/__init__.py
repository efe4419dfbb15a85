"""From 5.9, SentencePiece tokenizers lose the space before the first new word: "The sky isblue". To 5.8, clean-up
can cut off the first new character. Patched, both stay, also after a prefilled chat reply. A new chat reply gains
no leading space.

Symptom: A space or a character is missing after the prompt: "The sky isblue".
"""

from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.pipeline import pipeline_metadata
from genfix.faults.record import Patch, Releases, Target

PATCH = Patch(
    __name__,
    "No space or character is lost between the prompt and the new text.",
    Releases("4.40.0"),
    (
        Target(
            TEXT_PIPELINE,
            "TextGenerationPipeline.postprocess",
            "postprocess",
            uses=("return_type", "clean_up_tokenization_spaces"),
        ),
    ),
    inside=(pipeline_metadata.PATCH,),
)

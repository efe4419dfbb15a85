"""From 5.9, SentencePiece tokenizers lose the space before the first new word: "The sky isblue". To 5.8, clean-up
can cut off the first new character. Patched, both stay, also after a prefilled chat reply. A new chat reply gains
no leading space.

Symptom: A space or a character is missing after the prompt: "The sky isblue".
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import TEXT_PIPELINE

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
    effect="outputs",
    added_in="0.1.0",
    upstream=(45860,),
    example=Example(
        'pipe("the sky is")  # The tokenizer is SentencePiece.',
        release="5.27.1",
        stock="the sky isblue",
        right="the sky is blue",
    ),
)

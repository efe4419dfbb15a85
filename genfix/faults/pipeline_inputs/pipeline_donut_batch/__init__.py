"""A batch of Donut's document pipeline raises, or reads the padding of a shorter question as text. Patched, questions
of one length run together, and each gets the answer that it gets alone.

Symptom: Donut raises with `batch_size` above 1.
"""

from genfix.support.pipelines.targets import DOCUMENTS, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "Donut answers a batch of questions as it does each alone.",
    Releases("4.40.0"),
    on((DOCUMENTS,), "_forward", "forward"),
    effect="outputs",
    added_in="0.2.0",
    example=Example(
        "donut([short_question, long_question], batch_size=2)",
        release="4.57.6",
        stock="raises IndexError: tuple index out of range",
        right=[".b green green", "maybe fiveaa"],
    ),
)

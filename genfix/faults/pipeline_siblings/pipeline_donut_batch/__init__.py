"""A batch of Donut's document pipeline raises, or reads the padding of a shorter question as text. Patched, questions
of one length run together, and each gets the answer that it gets alone.

Symptom: Donut raises with `batch_size` above 1.
"""

from genfix.faults.pipeline.kinds import DOCUMENTS, on
from genfix.faults.pipeline_siblings import pipeline_dict_output
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "Donut answers a batch of questions as it does each alone.",
    Releases("4.40.0"),
    on((DOCUMENTS,), "_forward", "forward"),
    around=(pipeline_dict_output.PATCH,),
)

"""A tokenizer that pads on the right corrupts a batch of the image-text and visual question pipelines. Patched, the
padding is moved to the left, and your tokenizer is not changed. BLIP, GIT and on 4.47 LLaVA read padding on either side
as text, so their batch runs in groups of one length.

Symptom: An image question is answered differently in a batch.
"""

from genfix.faults.pipeline.kinds import CHATS, VISUAL_QUESTIONS, on
from genfix.faults.pipeline_options import pipeline_constructor_options
from genfix.faults.pipeline_siblings import pipeline_dict_output
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "Padding does not change the answers of the image-text and visual question pipelines.",
    Releases("4.40.0", "5.25.0"),
    on((*CHATS, VISUAL_QUESTIONS), "_forward", "forward"),
    inside=(pipeline_constructor_options.PATCH,),
    around=(pipeline_dict_output.PATCH,),
)

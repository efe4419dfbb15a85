"""With `num_return_sequences` above 1, the image-text, image-to-text and visual question pipelines give an input the
candidates of another, or only one. Patched, each input gets a record for each of its own.
"""

from genfix.faults.pipeline.kinds import BARE_ROWS, CHATS, on
from genfix.faults.pipeline_options import pipeline_caller_arguments
from genfix.faults.record import Patch, Releases

PATCH = Patch(
    __name__,
    "Each input of an image pipeline gets its own candidates.",
    Releases("4.40.0", "5.23.0"),
    (*on((*CHATS, *BARE_ROWS), "_forward", "forward"), *on((*CHATS, *BARE_ROWS), "postprocess", "postprocess")),
    around=(pipeline_caller_arguments.PATCH,),
)

from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Llava
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "the sky @1 is the sky"


@demonstrates("prompt lookup, where a picture followed the last words", lambda: Viewer(Llava()).answer(_PROMPT))
def lookup_before_a_picture() -> str:
    return Viewer(Llava()).answer(_PROMPT, prompt_lookup_num_tokens=3)

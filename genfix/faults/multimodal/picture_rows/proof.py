from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Llava, Qwen2Audio
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "@1 and @2 is"


@demonstrates("the first of two samples, each of the likeliest words", lambda: Viewer(Qwen2Audio()).answer(_PROMPT))
def two_sounds() -> str:
    return Viewer(Qwen2Audio()).answer(_PROMPT, do_sample=True, top_k=1, num_return_sequences=2)


@demonstrates("the same with pictures", lambda: Viewer(Llava()).answer(_PROMPT))
def with_pictures() -> str:
    return Viewer(Llava()).answer(_PROMPT, do_sample=True, top_k=1, num_return_sequences=2)

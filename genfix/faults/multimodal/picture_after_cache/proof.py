from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Llava, Mllama
from genfix.toys.multimodal_calls import Viewer

_START, _PROMPT = "the sky is", "the sky is @1 very"


@demonstrates("the answer about a picture after a cached text", lambda: Viewer(Llava()).answer(_PROMPT))
def picture_after_text() -> str:
    viewer = Viewer(Llava())
    return viewer.answer(_PROMPT, **viewer.cache_of(_START))


@demonstrates("the same on a model whose earlier tokens see the picture too", lambda: Viewer(Mllama()).answer(_PROMPT))
def with_cross_attention() -> str:
    viewer = Viewer(Mllama())
    return viewer.answer(_PROMPT, **viewer.cache_of(_START))

from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Llava
from genfix.toys.multimodal_calls import Viewer

_CHAT = "the @1 sky is @2 very"


@demonstrates("a second turn that passes both pictures", lambda: Viewer(Llava()).answer(_CHAT))
def second_picture() -> str:
    viewer = Viewer(Llava(), since="5.0")
    return viewer.answer(_CHAT, **viewer.cache_of("the @1 sky"))

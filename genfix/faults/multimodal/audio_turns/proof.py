from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Qwen2Audio
from genfix.toys.multimodal_calls import Viewer
from genfix.toys.pipelines import require

_CHAT = "@1 the sky is very"


@demonstrates("a second turn about a sound", lambda: Viewer(Qwen2Audio()).answer(_CHAT))
def second_turn() -> str:
    require("4.49", "4.54")  # From 5.0, this call meets the fault of `picture-history`.
    viewer = Viewer(Qwen2Audio())
    return viewer.answer(_CHAT, **viewer.cache_of("@1 the sky"))

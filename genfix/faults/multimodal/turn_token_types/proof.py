from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Gemma3
from genfix.toys.multimodal_calls import Viewer
from genfix.toys.pipelines import require

_CHAT = "@1 the sky is very"


@demonstrates("Gemma 3's second turn", lambda: Viewer(Gemma3(), since="4.53").answer(_CHAT))
def second_turn() -> str:
    require("4.53", "5.0")  # Outside these releases, the call meets the faults of other patches.
    viewer = Viewer(Gemma3())
    return viewer.answer(_CHAT, **viewer.cache_of("@1 the"))

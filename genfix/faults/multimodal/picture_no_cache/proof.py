from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import PaliGemma
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "@1 the sky"


@demonstrates("how far PaliGemma's scores move without a cache", 0.0)
def without_a_cache() -> float:
    return Viewer(PaliGemma()).distance(_PROMPT, use_cache=False)

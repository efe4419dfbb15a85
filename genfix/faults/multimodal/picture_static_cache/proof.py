from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Mllama, PaliGemma
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "@1 the sky"


@demonstrates("how far PaliGemma's scores move with a static cache", 0.0)
def prompt_that_attends_both_ways() -> float:
    return Viewer(PaliGemma()).distance(_PROMPT, cache_implementation="static")


@demonstrates("whether Mllama answers with a static cache, or says why it cannot", True)
def cross_attention() -> bool:
    viewer = Viewer(Mllama())
    try:
        return viewer.answer(_PROMPT, cache_implementation="static") == viewer.answer(_PROMPT)
    except ValueError as error:
        return "static" in str(error)

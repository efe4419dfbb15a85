from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import PaliGemma
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "@1 the sky is blue the sky"


@demonstrates("how far PaliGemma's scores move with prompt lookup", 0.0)
def lookup_beside_a_prefix() -> float:
    return Viewer(PaliGemma()).distance(_PROMPT, prompt_lookup_num_tokens=3)

from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import QwenVL
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "@1 the"


@demonstrates("Qwen3.5's answer with prompt lookup", lambda: Viewer(QwenVL("Qwen3_5"), since="5.2").answer(_PROMPT))
def lookup() -> str:
    return Viewer(QwenVL("Qwen3_5"), since="5.2").answer(_PROMPT, prompt_lookup_num_tokens=3)

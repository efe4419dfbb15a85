from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Llava, Qwen2Audio
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "the sky is @1 very"


@demonstrates("the answer about a sound, in chunks of two tokens", lambda: Viewer(Qwen2Audio()).answer(_PROMPT))
def sound_in_chunks() -> str:
    return Viewer(Qwen2Audio(), since="4.51").answer(_PROMPT, prefill_chunk_size=2)


@demonstrates("the same with pictures", lambda: Viewer(Llava()).answer(_PROMPT))
def with_pictures() -> str:
    return Viewer(Llava(), since="4.51").answer(_PROMPT, prefill_chunk_size=2)

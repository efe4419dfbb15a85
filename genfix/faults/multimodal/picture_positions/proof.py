from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import QwenVL
from genfix.toys.multimodal_calls import Viewer

_PROMPT = "the sky is very deep"


@demonstrates("a cached turn after another call", lambda: Viewer(QwenVL("Qwen2_5_VL")).answer(_PROMPT))
def after_another_call() -> str:
    viewer = Viewer(QwenVL("Qwen2_5_VL"))
    cache = viewer.cache_of("the sky is")
    viewer.answer("@1 @2 yes")
    return viewer.answer(_PROMPT, **cache)


@demonstrates("a prompt beside a longer one", lambda: Viewer(QwenVL("Qwen2_5_VL")).answer("the sky is"))
def padded_in_a_batch() -> str:
    return Viewer(QwenVL("Qwen2_5_VL")).answer("the sky is", "the sea is very deep and very blue")

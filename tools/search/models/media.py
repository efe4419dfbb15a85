"""The hand-built toys that see or hear, by name. `media_architectures.py` shrinks the others."""

from genfix.toys.multimodal import Gemma3, Llava, Mllama, PaliGemma, Qwen2Audio, QwenVL
from tests.support import within
from tools.search.models.layouts import TEXT, text_config

_SINCE = {
    "llava": ("4.47.0", Llava(text_config("llama"))),
    "qwen2-vl": ("4.49.0", QwenVL("Qwen2VL")),
    "qwen2.5-vl": ("4.49.0", QwenVL("Qwen2_5_VL")),
    "qwen3.5": ("5.2.0", QwenVL("Qwen3_5")),
    "gemma3": ("4.50.0", Gemma3()),
    "paligemma": ("4.49.0", PaliGemma()),
    "mllama": ("4.47.0", Mllama()),
    "qwen2-audio": ("4.49.0", Qwen2Audio()),
    **({"llava on lfm2": ("5.5.0", Llava(text_config("lfm2")))} if "lfm2" in TEXT else {}),
}
FAMILIES = {name: family for name, (first, family) in _SINCE.items() if within(first)}
if within("4.54.0", "4.55.0"):
    del FAMILIES["qwen2-audio"]

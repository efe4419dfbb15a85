from genfix.toys.demonstration import demonstrates
from genfix.toys.multimodal import Gemma3
from genfix.toys.multimodal_calls import Viewer
from genfix.toys.pipelines import require

_PROMPT = "@1 the"


@demonstrates("Gemma 3's answer with prompt lookup", lambda: Viewer(Gemma3(), since="4.50").answer(_PROMPT))
def lookup() -> str:
    require("4.50", "4.56")  # Later releases ignore this kind of cache.
    viewer = Viewer(Gemma3())
    viewer.model.generation_config.cache_implementation = "hybrid"  # Its checkpoints say so.
    return viewer.answer(_PROMPT, prompt_lookup_num_tokens=3)

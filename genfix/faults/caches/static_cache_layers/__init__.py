"""For a config with `num_kv_shared_layers=0`, as the larger Gemma 4 models have, a static cache gets no layers, and the
first pass raises. Patched, it gets them all.

Symptom: A static cache raises `list index out of range` on Gemma 3n or Gemma 4.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES

PATCH = Patch(
    __name__,
    "A static cache has all its layers where none is shared.",
    Releases("4.56.0", "5.10.1"),
    (Target(CACHES, "StaticCache.__init__", "init_cache"),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(46235,),
    example=Example(
        "len(StaticCache(config, max_cache_len=8).layers)  # It has two layers, and shares none.",
        release="4.57.6",
        stock=0,
        right=2,
    ),
)

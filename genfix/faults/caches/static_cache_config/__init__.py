"""`GenerationConfig(cache_implementation="static")` raises, and so does loading a checkpoint that was saved with it.
Patched, the config names the static cache as the argument of `generate()` does.

Symptom: `StaticCacheConfig.__init__() missing 2 required positional arguments`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CONFIG

PATCH = Patch(
    __name__,
    "A GenerationConfig can name the static cache.",
    Releases("4.45.0", "4.49.0"),
    (Target(CONFIG, "GenerationConfig.__init__", "init_config"),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(35026,),
    example=Example(
        'GenerationConfig(cache_implementation="static").cache_implementation',
        release="4.46.3",
        stock="raises TypeError: StaticCacheConfig.__init__() missing 2 required positional argument",
        right="static",
    ),
)

"""generate() keeps a static or hybrid cache on the model, such as Gemma 2's and Gemma 3's default on 4.x, and uses it
again. So the next call silently overwrites the cache that the last one returned, and two threads write into each
other's. Patched, each conversation has its own.

The model still uses the same tensors from call to call, which compiled code needs. If you still hold a returned cache
when the next call begins, it is copied, and so takes memory of its own until you drop it.

Symptom: A static or hybrid cache gives wrong text after another call, or with several threads.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A static cache that was returned, or is in use, is not overwritten by another call.",
    Releases("4.49.0", "5.15.0"),
    (
        Target(GENERATION, "GenerationMixin.generate", "generate"),
        Target(GENERATION, "GenerationMixin._get_cache", "get_cache", releases=Releases("4.49.0", "5.1.0")),
        Target(GENERATION, "GenerationMixin._prepare_static_cache", "get_cache", releases=Releases("5.1.0")),
    ),
    not_covered=Gap(
        Releases("4.41.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("sliding-window-cache",),
    keywords=("StaticCache, HybridCache, thread safety, past_key_values",),
    example=Example(
        'first = generate(start, cache_implementation="static", return_dict_in_generate=True)\n'
        'generate(other, cache_implementation="static")\n'
        "generate(prompt, past_key_values=first.past_key_values)",
        release="4.57.6",
        stock="five . one five five and",
        right="d five d is STOP ",
    ),
)

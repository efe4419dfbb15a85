"""Once the text is longer than its window, Gemma 2 masks the wrong tokens. With its default cache, a padded row loses
as many of its newest tokens as it has padding. With a `DynamicCache`, which it also gets if you pass a
`GenerationConfig` of your own, the window is ignored after the prompt. Patched, each row has the text that it has alone
and without a cache.

An assistant, a model whose `forward` you have compiled, and one with flash attention stay as on stock. From 4.48 to
4.52, a `DynamicCache` raises past the window, and on 4.48.0 and 4.48.1 the default cache does too.

Symptom: Gemma 2 writes other text past its window, in a batch or with a `DynamicCache`.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "Gemma 2's window covers the last tokens, in a padded batch and with a DynamicCache.",
    Releases("4.43.0", "4.48.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding", uses=("generation_config",)),
    ),
    effect="outputs",
    added_in="0.2.2",
    not_covered=Gap(Releases("4.42.0", "4.43.0"), "Gemma 2 has further faults on 4.42. Pass use_cache=False."),
    companions=("sliding-window-cache",),
    upstream=(35681,),
    example=Example(
        "gemma2.generate(**padded_batch)  # How far are the short row's scores from those that it has alone?",
        release="4.44.2",
        stock=0.421,
        right=0.0,
    ),
)

"""With `use_cache=False`, PaliGemma's prompt silently sees the tokens that were generated so far. Patched, the model
writes what it does with a cache. Flash attention, which takes no mask, stays as stock has it.

Symptom: PaliGemma gives other text with `use_cache=False`.
"""

from genfix.support.record import Example, Gap, Patch, Releases
from genfix.support.targets import loops_without_drafts

PATCH = Patch(
    __name__,
    "PaliGemma gives the same text without a cache.",
    Releases("4.49.0", "5.18.0"),
    loops_without_drafts("decode"),
    not_covered=Gap(
        Releases("4.41.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("picture-rows",),
    keywords=("prefix-LM, bidirectional attention",),
    example=Example(
        "# How far are the scores from those of the plain call?\n"
        'paligemma.generate("<picture> the sky", use_cache=False)',
        release="4.57.6",
        stock=0.45,
        right=0.0,
    ),
)

"""With a static cache, PaliGemma's prompt (4.x) and Gemma 3's pictures (4.52 and 4.53) silently no longer attend
both ways. On 4.53 that includes Gemma 3's default cache. Patched, the model writes what it does with a dynamic cache.

Where a static cache cannot serve a model, a `ValueError` names the cause in the place of an error about shapes: for
Mllama, for Qwen3.5, and on some releases for Gemma 3 past its window.

Symptom: A static cache changes the text of PaliGemma or Gemma 3, or raises on Mllama.
"""

from genfix.support.record import Example, Gap, Patch, Releases
from genfix.support.targets import loops_without_drafts

PATCH = Patch(
    __name__,
    "A static cache keeps the attention of pictures, or is refused with the cause.",
    Releases("4.49.0", "5.18.0"),
    loops_without_drafts("decode"),
    not_covered=Gap(
        Releases("4.41.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("picture-rows",),
    keywords=("StaticCache, bidirectional attention, Llama 3.2 Vision", "KeyError: 'linear_attention'"),
    example=Example(
        "# How far are the scores from those of the plain call?\n"
        'paligemma.generate("<picture> the sky", cache_implementation="static")',
        release="4.57.6",
        stock=5.39,
        right=0.0,
    ),
)

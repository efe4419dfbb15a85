"""In beam search, the state of MiniMax and RecurrentGemma, and to 5.12 that of Mamba, Mamba 2 and Falcon Mamba, stays
in its row while the beams move, which silently changes the text. LFM2 raises an `IndexError` from 4.54 to 4.57.
Patched, each beam goes on from its own state. Under a tracer on the search itself, such a call runs without a cache,
which is slower.

Symptom: Mamba's beams write other text with a cache than without; LFM2's raise `IndexError`.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import beam_loops

_MINIMAX = "transformers.models.minimax.modeling_minimax"

PATCH = Patch(
    __name__,
    "A recurrent model's state follows the beams.",
    Releases("4.43.0"),
    (
        *beam_loops("beam_search"),
        Target(_MINIMAX, "MiniMaxCache.reorder_cache", "reorder_linear_layers", releases=Releases("4.53.0")),
    ),
    not_covered=Gap(Releases("4.40.0", "4.43.0"), "Mamba cannot run without its cache before 4.43. Use one beam."),
    effect="outputs",
    added_in="0.2.0",
    companions=("beam-done-mask", "beam-pad-fill", "beam-sample-order"),
    upstream=(29730, 46612, 46615, 46639, 46672, 46735, 46819),
    keywords=("num_beams, cache_params",),
    example=Example(
        "# How far is a beam's score from that of one forward pass over its tokens?\n"
        "mamba.generate(prompt, num_beams=3, num_return_sequences=3)",
        release="4.57.6",
        stock=2.586,
        right=0.0,
    ),
)

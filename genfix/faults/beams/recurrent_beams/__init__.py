"""In beam search, the state of MiniMax and RecurrentGemma, and to 5.12 that of Mamba, Mamba 2 and Falcon Mamba, stays
in its row while the beams move, which silently changes the text. LFM2 raises an `IndexError` from 4.54 to 4.57.
Patched, each beam goes on from its own state. Under a tracer on the search itself, such a call runs without a cache,
which is slower.

Symptom: Mamba's beams write other text with a cache than without; LFM2's raise `IndexError`.
"""

from genfix.faults.beams import watermark_beams
from genfix.faults.loops import beam_loops
from genfix.faults.record import Gap, Patch, Releases, Target

_MINIMAX = "transformers.models.minimax.modeling_minimax"

PATCH = Patch(
    __name__,
    "A recurrent model's state follows the beams.",
    Releases("4.43.0"),
    (
        *beam_loops("search"),
        Target(_MINIMAX, "MiniMaxCache.reorder_cache", "reorder_linear_layers", releases=Releases("4.53.0")),
    ),
    not_covered=Gap(Releases("4.40.0", "4.43.0"), "Mamba cannot run without its cache before 4.43. Use one beam."),
    inside=(watermark_beams.PATCH,),
)

"""`genfix.faults.beams`, as pickles of 0.2.0 name it."""

from genfix.compat import stand_in_for
from genfix.faults.beam_search.watermark_beams.fix import _Reorder
from genfix.support.beams import BeamParents as Parents

__all__ = ["Parents", "_Reorder"]
stand_in_for(__name__, "parents", "watermark_beams.fix")

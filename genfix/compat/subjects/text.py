"""`genfix.faults.text`, as pickles of 0.2.0 name it."""

from genfix.compat import stand_in_for
from genfix.support.pipelines.stop_matcher import StopMatcher
from genfix.support.pipelines.stop_rules import StopRules

__all__ = ["StopMatcher", "StopRules"]
stand_in_for(__name__, "pipeline_stop_sequence.stop_rules", "pipeline_stop_sequence.stop_matcher")

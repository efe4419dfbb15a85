"""`genfix.faults.pipeline`, as pickles of 0.2.0 name it."""

from genfix.compat import stand_in_for
from genfix.faults.pipeline_inputs.pipeline_lost_inputs.fix import _collate
from genfix.support.pipelines.candidates import InputFields
from genfix.support.pipelines.unbatch import _OneInput as _Share

__all__ = ["InputFields", "_Share", "_collate"]
stand_in_for(__name__, "pipeline_lost_inputs.fix", "pipeline_metadata.candidates", "sharing_out")

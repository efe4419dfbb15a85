"""The batch on which stock goes on with "7 days per week"."""

import sys
from functools import partial

from tests.real_models.published import DRAGON, FLAN, WEEK, generate, model_of
from tools.benchmarks.calls import call_rows

work = partial(generate, FLAN, [WEEK, DRAGON], num_beams=2, max_new_tokens=30)
sys.exit(call_rows("flan-t5-small beam batch", model_of(FLAN), work, 180, 1.00))

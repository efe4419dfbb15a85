"""`BeamSearchScorer.process` counts a placeholder beam that reaches EOS as a finished hypothesis.

With `early_stopping=True`, an input is done once its slots are full. The patch takes that back while a live beam runs.
"""

from typing import Any

from genfix.support.beams import DEAD_BELOW
from genfix.support.hits import hit
from genfix.support.ownership import Stock


def process(stock: Stock, self: Any, /, **call: Any) -> Any:
    if self.do_early_stopping is not True or self.num_beam_groups > 1:
        return stock(self, **call)
    was_done, result = self._done.clone(), stock(self, **call)
    prompt_length = call.get("decoder_prompt_len") or 0
    for index, finished in enumerate(self._beam_hyps):
        sums = (score * (len(ids) + 1 - prompt_length) ** finished.length_penalty for score, ids, _ in finished.beams)
        if len(finished) == self.num_beams and min(sums) < DEAD_BELOW:
            hit(__name__)
            is_live = result["next_beam_scores"].view(-1, self.num_beams)[index].max() > DEAD_BELOW
            self._done[index] = was_done[index] | ~is_live
    return result

"""A chat with a model that sees, and its oracle. In a row of tokens, a negative number stands for a picture."""

import pytest
import torch

from genfix.toys.multimodal_calls import encoded, spelled
from tests.faults.caches.calls import CACHE
from tests.support import SCORED, close, within
from tools.search.models.media import FAMILIES
from tools.search.models.toys import toy

FIRST, TURN = [5, -1, 9, 14], [8, 13, 6]


def families(*names, has_a_pass_without_pictures=False):
    if has_a_pass_without_pictures and not within("4.48.0"):  # LLaVA takes its text for a prompt of the old form.
        names = [name for name in names if name != "llava"]
    return pytest.mark.parametrize("family", [name for name in names if name in FAMILIES])


class Chat:
    def __init__(self, family, first=FIRST):
        self.model, self._name, self._family, self._first = toy(family), family, FAMILIES[family], first
        # Every token ends the call, and the limit leaves room in a cache of fixed size.
        self.cache = self._generate(first, max_new_tokens=20, eos_token_id=list(range(64)))[CACHE]
        self.model.generation_config.cache_implementation = None

    def other_call(self):
        self._generate([-2, -3, 7], max_new_tokens=1)

    def go_on(self, more=TURN, *, with_old_pictures=False, **options):
        """Checks the scores of two steps against one pass over the whole chat."""
        row = self._first + more
        first_new = 0 if with_old_pictures else len(spelled(self._family, self._first))
        output = self._generate(row, first_new, **{CACHE: self.cache}, max_new_tokens=2, **options)
        rows = [spelled(self._family, [*row, int(output.sequences[0, -2])])]
        right = toy(self._name)(**encoded(self._family, rows), use_cache=False).logits[0, -2:]
        sources = output.beam_indices[0] if "beam_indices" in output else [0, 0]
        scores = torch.stack([step[source] for step, source in zip(output.scores, sources, strict=False)])
        close(scores.log_softmax(-1), right.log_softmax(-1), 1e-3)
        return output

    def _generate(self, row, pictures_from=0, **options):
        inputs = encoded(self._family, [spelled(self._family, row)], pictures_from=pictures_from)
        with torch.no_grad():
            return self.model.generate(**inputs, **SCORED, **options)

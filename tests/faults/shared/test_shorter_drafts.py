"""A draft is cut together with its logits."""

import weakref

import pytest
import torch

import genfix
from genfix.support.shorter_drafts import shorten_drafts

PATCH, FIX = "embeds-drafts", "genfix.faults.multimodal.embeds_drafts.fix"
TEXT, LOGITS = torch.tensor([[5, 6]]), torch.arange(6.0).view(1, 3, 2)


class Drafter:
    def get_candidates(self, input_ids, logits=LOGITS):
        return torch.cat([input_ids, torch.tensor([[7, 8, 9]])], dim=1), logits


@pytest.mark.parametrize("logits", [LOGITS, None])
@pytest.mark.parametrize(("count", "hits"), [(0, 1), (1, 1), (2, 1), (3, 0), (4, 0)])
def test_a_draft_keeps_as_many_tokens_as_are_allowed(count, hits, logits):
    drafter, asked, before = Drafter(), [], genfix.hits()[PATCH]
    shorten_drafts(FIX, drafter, lambda length, draft: asked.append((length, draft.tolist())) or count)
    ids, kept = drafter.get_candidates(TEXT, logits=logits)
    assert (asked, ids.tolist()) == ([(2, [7, 8, 9])], [[5, 6, *[7, 8, 9][:count]]])
    assert kept is None if logits is None or not count else torch.equal(kept, LOGITS[:, :count])
    assert genfix.hits()[PATCH] - before == hits


@pytest.mark.parametrize("counts", [(1, 2), (2, 1)])
def test_the_stricter_of_two_limits_holds_and_the_drafter_is_freed_without_a_collection(counts):
    drafter = Drafter()
    for count in counts:
        shorten_drafts(FIX, drafter, lambda *_, count=count: count)
    assert drafter.get_candidates(TEXT)[0].tolist() == [[5, 6, 7]]
    reference = weakref.ref(drafter)
    del drafter
    assert reference() is None

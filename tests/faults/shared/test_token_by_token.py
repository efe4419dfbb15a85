"""When a turn can be fed one token at a time."""

import torch

from genfix.support.cache.token_by_token import is_possible

IDS = torch.tensor([[5, 9, 14, 8]])


def test_it_takes_the_whole_prompt_as_ids_with_no_padding_in_the_turn():
    assert is_possible(IDS, {"attention_mask": torch.tensor([[0, 1, 1, 1]])}, cached=2, length=4)
    assert not is_possible(IDS, {"attention_mask": torch.tensor([[1, 1, 0, 1]])}, cached=2, length=4)
    assert not is_possible(IDS, {}, cached=2, length=6)
    assert not is_possible(IDS, {"inputs_embeds": torch.zeros(1, 4, 8)}, cached=2, length=4)
    assert not is_possible(IDS, {"synced_gpus": True}, cached=2, length=4)

"""A call is cut to its first tokens."""

import torch

from genfix.support.cache.prompt import kwargs_for_first_tokens


def test_each_input_is_cut_along_its_own_sequence_axis():
    whole = {"inputs_embeds": torch.zeros(2, 7, 5), "position_ids": torch.zeros(3, 2, 7), "pixels": torch.zeros(2, 7)}
    shapes = {name: value.shape for name, value in kwargs_for_first_tokens(torch.zeros(2, 0), whole, 4).items()}
    assert shapes == {"inputs_embeds": (2, 4, 5), "position_ids": (3, 2, 4), "pixels": (2, 7), "attention_mask": (2, 4)}

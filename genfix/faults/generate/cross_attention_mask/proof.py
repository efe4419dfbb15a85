import torch

from genfix import toys
from genfix.toys import tokens
from genfix.toys.demonstration import demonstrates


def _first_logits_alone() -> list[float]:
    logits = toys.random_model("t5", seed=4)(
        torch.tensor([tokens("blue sky")]), decoder_input_ids=torch.tensor([[0]])
    ).logits
    return list(logits[0, 0, :3].tolist())


@demonstrates("the first logits for a padded source", _first_logits_alone)
def padded_source() -> list[float]:
    model = toys.random_model("t5", seed=4)
    inputs = toys.batch(model, tokens("blue sky"), tokens("one two three four five"))
    output = model.generate(**inputs, max_new_tokens=1, return_dict_in_generate=True, output_scores=True)
    return list(output.scores[0][0, :3].tolist())

import torch

from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


@demonstrates("the chosen tokens' scores in a batch, where the model's output is narrower than its config says", True)
def narrower_output() -> bool:
    model = toys.random_model(eos=None)
    model.config.vocab_size += 1  # as in ImageGPT, whose start token is never written
    inputs = toys.batch(model, [5, 6], [7, 8])
    output = model.generate(**inputs, max_new_tokens=2, return_dict_in_generate=True, output_scores=True)
    likeliest = torch.stack(output.scores, dim=1).amax(dim=2)
    return torch.equal(model.compute_transition_scores(output.sequences, output.scores), likeliest)

import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the width of the output, where the best answer to one token is EOS", 2)
def width() -> int:
    model = toys.scripted_model(choices={"yes": {"</s>": 5.0, "very": 0.0}, "very": {"very": 9.0}})
    output = model.generate(torch.tensor([toys.tokens("yes")]), num_beams=2, max_new_tokens=9, length_penalty=0.0)
    return int(output.shape[1])

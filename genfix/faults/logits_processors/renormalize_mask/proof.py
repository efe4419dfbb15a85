import math

import torch
import transformers

from genfix.toys import token
from genfix.toys.demonstration import demonstrates


@demonstrates("the best score of a beam that has no allowed token", "-inf")
def beam_with_nothing_allowed() -> str:
    scores = torch.tensor([[-math.inf] * 3, [0.0, 1.0, 2.0]])
    return str(float(transformers.LogitNormalization()(torch.tensor([[token("yes")]] * 2), scores)[0].max()))

import torch
import transformers

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates('whether "sky is" stops two rows with an id that the tokenizer lacks', [True, False])
def beyond_the_tokenizer() -> list[bool]:
    options, spare = toys.stop_string("sky is"), len(toys.VOCABULARY) + 3
    rows = torch.tensor([[spare, *toys.tokens("sky is")], [*toys.tokens("the sky"), spare]])
    return list(transformers.StopStringCriteria(**options)(rows, None).tolist())

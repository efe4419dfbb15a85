from genfix.toys.batching import SYSTEM_PROMPT, alone, in_one_batch, model_with, tokens_by_request
from genfix.toys.demonstration import demonstrates

_PROMPTS = [[*SYSTEM_PROMPT, *[23, 9, 16, 4] * 8], [*SYSTEM_PROMPT, 9, 16], [4, 9], [4, 7], [3, 8]]


@demonstrates("whether five prompts, two of which begin alike, get the token that generate() gives them", True)
def beside_a_shared_prefix() -> bool:
    results = in_one_batch(model_with(), _PROMPTS, {"max_batch_tokens": 16, "block_size": 4}, max_new_tokens=1)
    return sorted(tokens_by_request(results)) == sorted(alone(model_with(), _PROMPTS, max_new_tokens=1))

from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with
from genfix.toys.demonstration import demonstrates


@demonstrates("the lengths of the results' prompts, where the second prompt ends first", [3, 11, 1])
def lengths() -> list[int]:
    model = model_with()
    (answer,) = alone(model, PROMPTS[1:2], max_new_tokens=1)
    results = in_one_batch(model, PROMPTS, max_new_tokens=8, eos_token_id=answer[0])
    return [len(result.prompt_ids) for result in results.values()]

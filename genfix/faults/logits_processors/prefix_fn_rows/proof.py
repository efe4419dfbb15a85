import torch

from genfix.toys import EOS, answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates("the batch_id for three samples of each of two inputs", [0, 0, 0, 1, 1, 1])
def batch_ids() -> list[int]:
    seen = []

    def allow_eos(batch_id: int, _: torch.Tensor) -> list[int]:
        seen.append(batch_id)
        return [EOS]

    options = {"do_sample": True, "num_return_sequences": 3, "prefix_allowed_tokens_fn": allow_eos}
    answers(scripted_model(), "yes", "no", max_new_tokens=1, **options)
    return seen

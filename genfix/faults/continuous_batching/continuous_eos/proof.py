from typing import Any

from genfix.support.versions import is_before
from genfix.toys import batching
from genfix.toys.batching import PROMPTS, alone, in_one_batch, model_with
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the length of an answer whose third token is one of two EOS tokens", 3)
def listed() -> int:
    model = model_with()
    (answer,) = alone(model, PROMPTS[:1], max_new_tokens=3)
    return len(
        in_one_batch(model, PROMPTS[:1], max_new_tokens=8, eos_token_id=[1, answer[2]])["req_0"].generated_tokens
    )


@demonstrates("whether a lone request ends at an EOS in its list", True)
def request_alone() -> Any:
    requests = batching.batching_module("requests")
    if is_before("5.2"):
        raise NotInThisRelease("this release's requests hold their tokens in another way")
    state = requests.RequestState("a", initial_tokens=[5], eos_token_id=[1, 2])
    state.status = requests.RequestStatus.DECODING
    state.generated_tokens.append(7)
    return state.update_and_check_completion(2, *[None] * (not is_before("5.4")))

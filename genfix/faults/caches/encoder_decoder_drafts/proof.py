import torch

from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


@demonstrates("BART with an assistant writes what plain decoding writes", True)
def with_an_assistant() -> bool:
    model, assistant = (toys.random_model("bart", seed=seed, eos=toys.WORD_COUNT) for seed in (0, 1))
    assistant.generation_config.assistant_confidence_threshold = 0  # Stock would tune it with scikit-learn.
    inputs = toys.batch(model, toys.tokens("the sky is"))
    plain = model.generate(**inputs, max_new_tokens=6)
    return torch.equal(model.generate(**inputs, max_new_tokens=6, assistant_model=assistant)[:, :7], plain)

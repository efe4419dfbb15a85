from typing import Any

import torch

from genfix import toys
from genfix.toys import tokens
from genfix.toys.demonstration import demonstrates

_PROMPT, _NEGATIVE, _SCALE, _STEPS = tokens("the sky is"), tokens("no green"), 2.5, 5


def _guided_scores(model: Any, new: list[int]) -> torch.Tensor:
    """Guidance by its definition, for the token after `new`."""
    wanted, unwanted = (model(torch.tensor([p + new])).logits[0, -1].log_softmax(-1) for p in (_PROMPT, _NEGATIVE))
    return torch.lerp(unwanted, wanted, _SCALE)


def _guided_greedily() -> str:
    model = toys.random_model(eos=None)
    new: list[int] = []
    for _ in range(_STEPS):
        new.append(int(_guided_scores(model, new).argmax()))
    return toys.spell(new)


def _guided(padding: int = 0, **options: Any) -> Any:
    model = toys.random_model(eos=None)
    options["negative_prompt_ids"] = torch.tensor([[toys.PAD] * padding + _NEGATIVE])
    options["negative_prompt_attention_mask"] = (options["negative_prompt_ids"] != toys.PAD).long()
    options |= {"max_new_tokens": _STEPS, "guidance_scale": _SCALE, "return_dict_in_generate": True}
    return model.generate(**toys.batch(model, _PROMPT), **options)


@demonstrates("the largest gap between a guided beam's score and its rescoring", 0.0)
def guided_beams() -> float:
    negative = torch.tensor([_NEGATIVE] * 3)  # Stock accepts one negative prompt for each beam.
    model = toys.random_model(eos=None)
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": 0.0, "max_new_tokens": _STEPS}
    options |= {"guidance_scale": _SCALE, "return_dict_in_generate": True, "output_scores": True}
    output = model.generate(**toys.batch(model, _PROMPT), negative_prompt_ids=negative, **options)
    gaps = [
        abs(score - sum(float(_guided_scores(model, new[:step])[taken]) for step, taken in enumerate(new)))
        for new, score in zip(output.sequences[:, -_STEPS:].tolist(), output.sequences_scores.tolist(), strict=True)
    ]
    return float(max(gaps))


@demonstrates("the second of two samples with one negative prompt", _guided_greedily)
def guided_samples() -> str:
    return toys.spell(_guided(do_sample=True, top_k=1, num_return_sequences=2).sequences[1, -_STEPS:])


@demonstrates("a padded negative prompt", _guided_greedily)
def padded_negative_prompt() -> str:
    return toys.spell(_guided(padding=4).sequences[0, -_STEPS:])

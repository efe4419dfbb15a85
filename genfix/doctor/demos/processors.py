import math
from typing import Any

import torch
import transformers

from genfix.doctor import toys
from genfix.doctor.demonstration import demonstrates
from genfix.doctor.toys import EOS, answers, scripted_model, token, tokens


@demonstrates(
    "encoder-penalty-rows", "the word favoured in two samples for each of two inputs", ["yes", "yes", "no", "no"]
)
def favoured_words() -> list[str]:
    model = scripted_model(choices={":": {"maybe": 5.0, "yes": 4.0, "no": 4.0}})
    options = {"do_sample": True, "top_k": 1, "num_return_sequences": 2, "encoder_repetition_penalty": 2.0}
    return answers(model, "yes :", "no :", max_new_tokens=1, **options)


def _words_before_eos(minimum: int, factor: float, **options: Any) -> int:
    model = scripted_model(choices={"very": {"very": 3.0, "</s>": 2.5}})
    options |= {"min_new_tokens": minimum, "max_new_tokens": minimum + 3}
    return answers(model, "very", exponential_decay_length_penalty=(0, factor), **options)[0].count("very")


@demonstrates("length-decay-mask", "words before EOS with min_new_tokens=5", 5)
def minimum_length() -> int:
    return _words_before_eos(5, 1.5)


@demonstrates("length-decay-mask", "the same with min_new_tokens=6 and remove_invalid_values", 6)
def minimum_length_with_a_finite_mask() -> int:
    return _words_before_eos(6, 2.0, remove_invalid_values=True)


@demonstrates("length-decay-mask", "the same, sampling, with min_new_tokens=45 and a factor of 10", 45)
def overflowing_boost() -> int:
    return _words_before_eos(45, 10.0, do_sample=True, top_k=1, temperature=0.1)


def _beside_a_longer_prompt(eos_logit: float, **options: Any) -> str:
    model = scripted_model("maybe no", "three four five", choices={"yes": {"</s>": eos_logit, "maybe": 4.0}}, pad=EOS)
    return answers(model, "yes", "one two three", max_new_tokens=2, **options)[0]


@demonstrates("penalty-padding", "a prompt padded with EOS, under repetition_penalty", "</s>")
def repetition_penalty() -> str:
    return _beside_a_longer_prompt(4.5, repetition_penalty=1.3)


@demonstrates("penalty-padding", "the same under no_repeat_ngram_size", "</s>")
def ngram_ban() -> str:
    return _beside_a_longer_prompt(4.5, no_repeat_ngram_size=1)


@demonstrates("penalty-padding", "the same under encoder_no_repeat_ngram_size", "</s>")
def source_ngram_ban() -> str:
    return _beside_a_longer_prompt(4.5, encoder_no_repeat_ngram_size=1)


@demonstrates("penalty-padding", "a prompt that should go on, under encoder_repetition_penalty", "maybe no")
def source_penalty() -> str:
    return _beside_a_longer_prompt(3.5, encoder_repetition_penalty=1.3)


@demonstrates("penalty-padding", "a padded inputs_embeds prompt under repetition_penalty", "very deep")
def embedded_prompt() -> str:
    model = scripted_model("is very", choices={"very": {"very": 4.5, "deep": 4.0}})
    inputs = toys.batch(model, tokens("sea is"), tokens("the blue sea is"))
    embeds = model.get_input_embeddings()(inputs.pop("input_ids"))
    return toys.spell(model.generate(inputs_embeds=embeds, **inputs, max_new_tokens=2, repetition_penalty=1.3)[0])


@demonstrates("prefix-fn-rows", "the batch_id for three samples of each of two inputs", [0, 0, 0, 1, 1, 1])
def batch_ids() -> list[int]:
    seen = []

    def allow_eos(batch_id: int, _: torch.Tensor) -> list[int]:
        seen.append(batch_id)
        return [EOS]

    options = {"do_sample": True, "num_return_sequences": 3, "prefix_allowed_tokens_fn": allow_eos}
    answers(scripted_model(), "yes", "no", max_new_tokens=1, **options)
    return seen


@demonstrates("bad-words-start", 'the word after the prompt "blue", with "blue sky" banned', "sea")
def banned_pair() -> str:
    model = scripted_model(choices={"blue": {"sky": 2.0, "sea": 1.0}})
    return answers(model, "blue", max_new_tokens=1, bad_words_ids=[tokens("blue sky")])[0]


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


@demonstrates("guidance-rows", "the largest gap between a guided beam's score and its rescoring", 0.0)
def guided_beams() -> float:
    negative = torch.tensor([_NEGATIVE] * 3)  # one for each beam, which stock accepts
    model = toys.random_model(eos=None)
    options = {"num_beams": 3, "num_return_sequences": 3, "length_penalty": 0.0, "max_new_tokens": _STEPS}
    options |= {"guidance_scale": _SCALE, "return_dict_in_generate": True, "output_scores": True}
    output = model.generate(**toys.batch(model, _PROMPT), negative_prompt_ids=negative, **options)
    gaps = [
        abs(score - sum(float(_guided_scores(model, new[:step])[taken]) for step, taken in enumerate(new)))
        for new, score in zip(output.sequences[:, -_STEPS:].tolist(), output.sequences_scores.tolist(), strict=True)
    ]
    return float(max(gaps))


@demonstrates("guidance-rows", "the second of two samples with one negative prompt", _guided_greedily)
def guided_samples() -> str:
    return toys.spell(_guided(do_sample=True, top_k=1, num_return_sequences=2).sequences[1, -_STEPS:])


@demonstrates("guidance-rows", "a padded negative prompt", _guided_greedily)
def padded_negative_prompt() -> str:
    return toys.spell(_guided(padding=4).sequences[0, -_STEPS:])


@demonstrates("renormalize-mask", "the best score of a beam that has no allowed token", "-inf")
def beam_with_nothing_allowed() -> str:
    scores = torch.tensor([[-math.inf] * 3, [0.0, 1.0, 2.0]])
    return str(float(transformers.LogitNormalization()(torch.tensor([[token("yes")]] * 2), scores)[0].max()))

from typing import Any

from genfix import toys
from genfix.toys import EOS, answers, scripted_model, tokens
from genfix.toys.demonstration import demonstrates


def _beside_a_longer_prompt(eos_logit: float, **options: Any) -> str:
    model = scripted_model("maybe no", "three four five", choices={"yes": {"</s>": eos_logit, "maybe": 4.0}}, pad=EOS)
    return answers(model, "yes", "one two three", max_new_tokens=2, **options)[0]


@demonstrates("a prompt padded with EOS, under repetition_penalty", "</s>")
def repetition_penalty() -> str:
    return _beside_a_longer_prompt(4.5, repetition_penalty=1.3)


@demonstrates("the same under no_repeat_ngram_size", "</s>")
def ngram_ban() -> str:
    return _beside_a_longer_prompt(4.5, no_repeat_ngram_size=1)


@demonstrates("the same under encoder_no_repeat_ngram_size", "</s>")
def source_ngram_ban() -> str:
    return _beside_a_longer_prompt(4.5, encoder_no_repeat_ngram_size=1)


@demonstrates("a prompt that should go on, under encoder_repetition_penalty", "maybe no")
def source_penalty() -> str:
    return _beside_a_longer_prompt(3.5, encoder_repetition_penalty=1.3)


@demonstrates("a padded inputs_embeds prompt under repetition_penalty", "very deep")
def embedded_prompt() -> str:
    model = scripted_model("is very", choices={"very": {"very": 4.5, "deep": 4.0}})
    inputs = toys.batch(model, tokens("sea is"), tokens("the blue sea is"))
    embeds = model.get_input_embeddings()(inputs.pop("input_ids"))
    return toys.spell(model.generate(inputs_embeds=embeds, **inputs, max_new_tokens=2, repetition_penalty=1.3)[0])

"""Sampling with an assistant that has another tokenizer raises if the model knows every token of the assistant, as
within one family of models. Patched, it samples.

Symptom: `'AssistantToTargetTranslator' object has no attribute 'map_input_embeddings'`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CANDIDATE_GENERATORS

PATCH = Patch(
    __name__,
    "An assistant's vocabulary may be a part of the model's.",
    Releases("4.52.0"),
    (Target(CANDIDATE_GENERATORS, "AssistantToTargetTranslator.__init__", "init_translator"),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(45320,),
    example=Example(
        'generate("one", do_sample=True, assistant_model=small, tokenizer=tokenizer, assistant_tokenizer=tokenizer)',
        release="4.57.6",
        stock="raises AttributeError: 'AssistantToTargetTranslator' object has no attribute 'map_inp",
        right="two three four",
    ),
)

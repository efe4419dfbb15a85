import string
from typing import Any

import transformers
from tokenizers import Tokenizer, decoders, models
from transformers.generation import candidate_generator

from genfix import toys
from genfix.toys.demonstration import NotInThisRelease, demonstrates


def spelling_assistant(kind: str = "gpt2", *words: str) -> dict[str, Any]:
    """The options for an assistant whose tokenizer has single letters, and these words."""
    if not hasattr(candidate_generator, "AssistedCandidateGeneratorDifferentTokenizers"):
        raise NotInThisRelease("this release takes no assistant with another tokenizer")
    pieces = ["<pad>", "<s>", "</s>", " ", *string.ascii_lowercase, *words]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces]))
    backend.decoder = decoders.Fuse()
    letters = transformers.PreTrainedTokenizerFast(tokenizer_object=backend, pad_token="<pad>", eos_token="</s>")
    assistant = toys.random_model(kind, eos=None)
    assistant.generation_config.num_assistant_tokens = 1  # Later releases fail on a long draft after a short prompt.
    toys.as_assistant(assistant)
    return {"assistant_model": assistant, "assistant_tokenizer": letters, "tokenizer": toys.tokenizer()}


@demonstrates("the answer, with an assistant that spells the prompt letter by letter", ["blue and very deep </s>"])
def longer_prompt() -> list[str]:
    model = toys.scripted_model("the sky is blue and very deep </s>")
    return toys.answers(model, "the sky is", max_new_tokens=5, **spelling_assistant())

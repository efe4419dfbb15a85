import torch
import transformers

from genfix.toys.caches import PROMPT, beam_score_gap, seeded
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the largest gap between a Mamba's beam score and that of one pass over the beam", 0.0)
def mamba() -> float:
    sizes = {"vocab_size": 24, "hidden_size": 16, "state_size": 4, "num_hidden_layers": 1}
    return beam_score_gap(transformers.MambaConfig(**sizes, tie_word_embeddings=False))


@demonstrates("the same for RecurrentGemma", 0.0)
def recurrent_gemma() -> float:
    sizes = {"hidden_size": 16, "lru_width": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.RecurrentGemmaConfig(vocab_size=24, num_hidden_layers=3, **sizes)
    try:
        seeded(config).generate(torch.tensor([PROMPT]), max_new_tokens=2)
    except (RuntimeError, TypeError, ValueError) as error:
        raise NotInThisRelease("this release's RecurrentGemma cannot generate") from error
    return beam_score_gap(config)

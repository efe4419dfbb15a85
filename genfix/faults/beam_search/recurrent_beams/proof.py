from typing import Any

import torch
import transformers

from genfix.toys.caches import PROMPT, seeded
from genfix.toys.demonstration import NotInThisRelease, demonstrates


def _largest_gap(config: Any) -> float:
    beams = {"num_beams": 3, "num_return_sequences": 3, "return_dict_in_generate": True, "output_scores": True}
    output = seeded(config).generate(torch.tensor([PROMPT]), max_new_tokens=5, **beams)
    scores = seeded(config)(output.sequences, use_cache=False).logits[:, -6:-1].log_softmax(-1)
    right = scores.gather(2, output.sequences[:, -5:, None]).mean((1, 2))
    return round(float((output.sequences_scores - right).abs().max()), 3)


@demonstrates("the largest gap between a Mamba's beam score and that of one pass over the beam", 0.0)
def mamba() -> float:
    sizes = {"vocab_size": 24, "hidden_size": 16, "state_size": 4, "num_hidden_layers": 1}
    return _largest_gap(transformers.MambaConfig(**sizes, tie_word_embeddings=False))


@demonstrates("the same for RecurrentGemma", 0.0)
def recurrent_gemma() -> float:
    sizes = {"hidden_size": 16, "lru_width": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.RecurrentGemmaConfig(vocab_size=24, num_hidden_layers=3, **sizes)
    try:
        seeded(config).generate(torch.tensor([PROMPT]), max_new_tokens=2)
    except (TypeError, ValueError) as error:
        raise NotInThisRelease("this release's RecurrentGemma cannot generate") from error
    return _largest_gap(config)

from typing import Any

import torch
import transformers

from genfix.faults.caches.showing import PROMPT, seeded
from genfix.verify.demonstration import demonstrates


def _has_the_scores_of_one_pass(config: Any) -> bool:
    beams = {"num_beams": 3, "num_return_sequences": 3, "return_dict_in_generate": True, "output_scores": True}
    output = seeded(config).generate(torch.tensor([PROMPT]), max_new_tokens=5, **beams)
    scores = seeded(config)(output.sequences, use_cache=False).logits[:, -6:-1].log_softmax(-1)
    right = scores.gather(2, output.sequences[:, -5:, None]).mean((1, 2))
    return torch.allclose(output.sequences_scores, right, atol=1e-3)


@demonstrates("each of a Mamba's three beams has the score of one pass over its tokens", True)
def mamba() -> bool:
    sizes = {"vocab_size": 24, "hidden_size": 16, "state_size": 4, "num_hidden_layers": 1}
    return _has_the_scores_of_one_pass(transformers.MambaConfig(**sizes, tie_word_embeddings=False))


@demonstrates("each of RecurrentGemma's three beams has the score of one pass over its tokens", True)
def recurrent_gemma() -> bool:
    sizes = {"hidden_size": 16, "lru_width": 16, "intermediate_size": 16, "num_attention_heads": 2}
    return _has_the_scores_of_one_pass(transformers.RecurrentGemmaConfig(vocab_size=24, num_hidden_layers=3, **sizes))

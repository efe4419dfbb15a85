from typing import Any

import torch
import transformers

from genfix import toys
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the largest gap between a watermarked beam's score and its score as the only row", 0.0)
def own_context() -> float:
    if not hasattr(transformers, "SynthIDTextWatermarkingConfig"):
        raise NotInThisRelease("this release has no SynthID")
    model = toys.random_model(eos=None)
    watermark = transformers.SynthIDTextWatermarkingConfig(ngram_len=3, keys=[3, 7], sampling_table_size=64)
    detail = {"return_dict_in_generate": True, "output_scores": True, "length_penalty": 0.0}
    beams = {"num_beams": 3, "num_return_sequences": 3, "max_new_tokens": 6}
    output = model.generate(**toys.batch(model, [5]), watermarking_config=watermark, **beams, **detail)
    right: list[Any] = []
    for row in output.sequences[:, None]:
        alone, scores = watermark.construct_processor(toys.WORD_COUNT, "cpu"), model(row).logits.log_softmax(-1)
        right.append(sum(alone(row[:, :end], scores[:, end - 1])[0, row[0, end]] for end in range(1, 7)))
    return float((output.sequences_scores - torch.stack(right)).abs().max())

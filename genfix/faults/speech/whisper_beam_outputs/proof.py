import torch

from genfix.toys import speech
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("the largest gap between a beam search's logits and those of one pass over its tokens", 0.0)
def gap() -> float:
    require("4.43")
    model, features = speech.random_whisper(), speech.features(speech.recording(2, sky=0), speech.recording(2, mer=1))
    detail = {"return_dict_in_generate": True, "output_scores": True, "output_logits": True}
    output = model.generate(features, language="en", task="transcribe", num_beams=3, max_new_tokens=5, **detail)
    right = model(features, decoder_input_ids=output.sequences[:, :-1]).logits[:, -5:]
    return round(float((torch.stack(output.logits, dim=1) - right).abs().max()), 2)

from typing import Any

from genfix.toys import speech
from genfix.toys.demonstration import demonstrates


@demonstrates("a transcript with timestamps, from a checkpoint whose EOS is in a list", " the sky")
def listed() -> Any:
    model = speech.whisper()
    model.generation_config.eos_token_id = [model.generation_config.eos_token_id]
    features = speech.features(speech.recording(4, the=0, sky=2))
    return speech.tokenizer().decode(model.generate(features, return_timestamps=True)[0], skip_special_tokens=True)

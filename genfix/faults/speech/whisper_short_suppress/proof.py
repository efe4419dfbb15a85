from typing import Any

from genfix.toys import speech
from genfix.toys.demonstration import demonstrates


@demonstrates("a transcript, from a checkpoint that suppresses no token", " the sky")
def none_suppressed() -> Any:
    model = speech.whisper()
    model.generation_config.suppress_tokens, model.generation_config.prev_sot_token_id = [], None
    features = speech.features(speech.recording(33, the=0, sky=31))
    return speech.tokenizer().decode(model.generate(features, return_timestamps=True)[0], skip_special_tokens=True)

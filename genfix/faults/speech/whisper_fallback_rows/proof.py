from typing import Any

import torch

from genfix.toys import speech as speech_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import SILENCE_THRESHOLDS, recording


@demonstrates("the text of silence, beside a file that is tried again", " the")
def silence_beside_a_retry() -> Any:
    files = [recording(33, the=31), recording(33, very=0)]
    options = {**SILENCE_THRESHOLDS, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5}
    silent, _ = speech_toys.whisper().generate(
        speech_toys.features(*files), attention_mask=torch.ones(2, 3300), return_timestamps=True, **options
    )
    return speech_toys.tokenizer().decode(silent[silent < len(speech_toys.WORDS)].long())

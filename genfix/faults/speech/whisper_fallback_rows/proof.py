from typing import Any

import torch

from genfix.verify import speech_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.speech_toys import SKIPPING_SILENCE, recording


@demonstrates("the text of silence, beside a file that is tried again", " the")
def silence_beside_a_retry() -> Any:
    files = [recording(33, the=31), recording(33, very=0)]
    options = {**SKIPPING_SILENCE, "temperature": (0.0, 0.01), "compression_ratio_threshold": 1.5}
    silent, _ = speech_toys.whisper().generate(
        speech_toys.features(*files), attention_mask=torch.ones(2, 3300), return_timestamps=True, **options
    )
    return speech_toys.tokenizer().decode(silent[silent < len(speech_toys.WORDS)].long())

import torch

from genfix.toys import speech as speech_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import SILENCE_THRESHOLDS, features, recording


@demonstrates("the type of the tokens when one of two long files is skipped", "torch.int64")
def tokens_are_integers() -> str:
    mask = torch.ones(2, 6000)
    files = torch.cat([features(recording(1), recording(2, the=0))] * 2, dim=-1)
    return str(
        speech_toys.whisper().generate(files, attention_mask=mask, return_timestamps=True, **SILENCE_THRESHOLDS).dtype
    )

import torch

from genfix.verify import speech_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.speech_toys import SKIPPING_SILENCE, features, recording


@demonstrates("the type of the tokens when one of two long files is skipped", "torch.int64")
def tokens_are_integers() -> str:
    mask = torch.ones(2, 6000)
    files = torch.cat([features(recording(1), recording(2, the=0))] * 2, dim=-1)
    return str(
        speech_toys.whisper().generate(files, attention_mask=mask, return_timestamps=True, **SKIPPING_SILENCE).dtype
    )

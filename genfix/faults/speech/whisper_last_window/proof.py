import torch

from genfix.support.versions import is_before
from genfix.toys import speech
from genfix.toys.demonstration import demonstrates


@demonstrates("whether the word times of a file of 33 seconds stay within it", True)
def within_the_file() -> bool:
    features = speech.features(speech.recording(33, the=0, sky=30, shines=31))
    lengths = {"attention_mask": torch.ones(1, 3300).long(), **({"num_frames": 3300} if is_before("4.54") else {})}
    detail = {"return_timestamps": True, "return_token_timestamps": True, "return_segments": True}
    (segments,) = speech.whisper(encoder_layers=2).generate(features, **lengths, **detail)["segments"]
    return bool(segments[-1]["token_timestamps"].max() <= 33)

"""The speech pipeline's `preprocess` resamples from the audio's rate to that same rate."""

from importlib.util import find_spec
from typing import Any

import torch

from genfix.support.hits import hit
from genfix.support.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    if type(inputs).__module__.startswith(("torchcodec.", "datasets.")) and hasattr(inputs, "get_all_samples"):
        samples = inputs.get_all_samples()
        inputs = {"array": samples.data.squeeze(0), "sampling_rate": samples.sample_rate}
    rate = self.feature_extractor.sampling_rate
    if isinstance(inputs, dict) and inputs.get("sampling_rate", rate) != rate and find_spec("torchaudio"):
        key = "array" if inputs.get("raw") is None else "raw"
        if hasattr(inputs.get(key), "shape"):  # For anything else, stock raises its own error.
            hit(__name__)
            inputs = _resampled(inputs, key, rate)
    return stock(self, inputs, **params)


def _resampled(audio: dict[str, Any], key: str, rate: int) -> dict[str, Any]:
    from torchaudio.functional import resample

    given, samples = audio["sampling_rate"], torch.as_tensor(audio[key])
    if samples.dtype not in (torch.float32, torch.float64):  # Stock does not rescale integer samples either.
        samples = samples.float()
    audio = {**audio, key: resample(samples, given, rate).cpu().numpy(), "sampling_rate": rate}
    if audio.get("stride") is not None:
        audio["stride"] = tuple(round(samples * rate / given) for samples in audio["stride"])
    return audio

"""The pipeline resamples from the audio's rate to that same rate (upstream report 41298).

The trigger is audio that names another rate. Upstream mended it in 5.0.0.
"""

from importlib.util import find_spec
from typing import Any

import torch

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock


def preprocess(stock: Stock, self: Any, /, inputs: Any, **params: Any) -> Any:
    if type(inputs).__module__.startswith(("torchcodec.", "datasets.")) and hasattr(inputs, "get_all_samples"):
        samples = inputs.get_all_samples()
        inputs = {"array": samples.data.squeeze(0), "sampling_rate": samples.sample_rate}
    rate = self.feature_extractor.sampling_rate
    if isinstance(inputs, dict) and inputs.get("sampling_rate", rate) != rate and find_spec("torchaudio"):
        key = "array" if inputs.get("raw") is None else "raw"
        if hasattr(inputs.get(key), "shape"):  # Stock names what is wrong with anything else.
            hit(__name__)
            inputs = _resampled(inputs, key, rate)
    return stock(self, inputs, **params)


def _resampled(audio: dict[str, Any], key: str, rate: int) -> dict[str, Any]:
    from torchaudio.functional import resample

    given, samples = audio["sampling_rate"], torch.as_tensor(audio[key])
    if samples.dtype not in (torch.float32, torch.float64):  # Whole numbers are not scaled, as at the right rate.
        samples = samples.float()
    audio = {**audio, key: resample(samples, given, rate).cpu().numpy(), "sampling_rate": rate}
    if audio.get("stride") is not None:
        audio["stride"] = tuple(round(samples * rate / given) for samples in audio["stride"])
    return audio

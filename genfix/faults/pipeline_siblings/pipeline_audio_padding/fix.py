"""The pipeline keeps the batch's padded waveforms, and drops their lengths.

The trigger is a batch on a model that gives the lengths. Upstream has no fix.
"""

from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import options_in
from genfix.faults.pipeline.groups import padded_to_one_width

_WAVEFORMS = "genfix_waveforms"
# A vocoder hears a few frames ahead, and so the padding. This many are more than any published one hears.
_REACH = 32

MODEL = stand_in.MODEL


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    kind, options = self.model.config.model_type, options_in(self, params)
    is_known = kind == "vits" or (kind == "speecht5" and self.vocoder is not None)
    if not is_known or len(model_inputs["input_ids"]) == 1 or {"return_dict", "return_output_lengths"} & options.keys():
        return stock(self, model_inputs, **params)
    seen: list[Any] = []

    def noting_frames(run: Stock, /, **call: Any) -> Any:
        if kind == "vits":
            output = run(**call)
            hop = output.waveform.shape[-1] // output.spectrogram.shape[-1]
            seen.extend((output.spectrogram.mT, (output.sequence_lengths // hop).tolist()))
            return output
        seen.extend(run(**call, return_output_lengths=True)[:2])
        return seen[0]

    padded = stand_in.forward_with(noting_frames, stock, self, model_inputs, params)
    frames, counts = seen
    if min(counts) == frames.shape[1]:
        return padded
    hit(__name__)
    hop, waveforms = padded.shape[-1] // frames.shape[1], []
    for row, count in enumerate(counts):
        waveform = padded[row, : count * hop].clone()
        if count < frames.shape[1]:
            end = _vocode(self, frames[row : row + 1, max(count - 2 * _REACH, 0) : count], options, row)
            kept = min(count, _REACH) * hop
            waveform[-kept:] = end.flatten()[-kept:]
        waveforms.append(waveform)
    return {_WAVEFORMS: waveforms}


def postprocess(stock: Stock, self: Any, /, *args: Any, **params: Any) -> Any:
    if args and type(args[0]) is dict and _WAVEFORMS in args[0]:
        waveforms = args[0][_WAVEFORMS]
        if isinstance(waveforms, list):  # One input held several sentences, which share an array.
            waveforms = torch.stack(padded_to_one_width(waveforms, 0))
        args = (waveforms if self.vocoder is None else waveforms.squeeze(0), *args[1:])
    return stock(self, *args, **params)


def _vocode(pipeline: Any, frames: Tensor, options: dict[str, Any], row: int) -> Any:
    if pipeline.vocoder is not None:
        return pipeline.vocoder(frames)
    model, speaker = pipeline.model, options.get("speaker_id")
    if speaker is None or model.config.num_speakers == 1:
        return model.decoder(frames.mT)
    speakers = torch.as_tensor(speaker, device=frames.device).flatten()
    return model.decoder(frames.mT, model.embed_speaker(speakers[row % len(speakers)][None])[..., None])

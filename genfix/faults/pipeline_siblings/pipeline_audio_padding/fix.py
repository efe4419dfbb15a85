"""The pipeline keeps the batch's padded waveforms, and drops their lengths.

The trigger is a batch on a model that gives the lengths. Upstream has no fix.
"""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import is_kind, options_in
from genfix.faults.pipeline.groups import share_of
from genfix.faults.pipeline.kinds import AUDIO
from genfix.faults.pipeline.sharing_out import share_out

# A vocoder hears a few frames ahead, and so the padding. HiFi-GAN hears fewer than half of these.
_REACH = 32

MODEL = stand_in.MODEL


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    if (
        is_kind(self, AUDIO)
        and not {"return_dict", "return_output_lengths"} & options_in(self, call["forward_params"]).keys()
    ):
        kind = self.model.config.model_type
        if kind == "vits" or (kind == "speecht5" and self.vocoder is not None):
            share_out(results, partial(_each_to_its_length, self))
    return results


def _each_to_its_length(pipeline: Any, forward: Stock, inputs: Any, params: dict[str, Any]) -> list[Any]:
    if (count := len(inputs["input_ids"])) == 1:
        if pipeline.vocoder is not None:  # Stock would take each sample for an input.
            hit(__name__)
        return [forward(inputs, **params)]
    seen: list[Any] = []

    def noting_frames(run: Stock, /, **call: Any) -> Any:
        if pipeline.vocoder is None:
            output = run(**call)
            hop = output.waveform.shape[-1] // output.spectrogram.shape[-1]
            seen.extend((output.spectrogram.mT, (output.sequence_lengths // hop).tolist()))
            return output
        seen.extend(run(**call, return_output_lengths=True)[:2])
        return seen[0]

    padded = stand_in.forward_with(noting_frames, lambda _, *a, **k: forward(*a, **k), pipeline, inputs, params)
    if not seen or not isinstance(padded, Tensor) or padded.shape[-1] % seen[0].shape[1]:  # A subclass has changed it.
        return [share_of(padded, row, count) for row in range(count)]
    frames, lengths = seen
    hop, waveforms = padded.shape[-1] // frames.shape[1], []
    for row, length in enumerate(lengths):
        waveform = padded[row, : length * hop].clone()
        if length < frames.shape[1]:
            hit(__name__)
            last = frames[row : row + 1, max(length - 2 * _REACH, 0) : length]
            kept = min(length, _REACH) * hop
            waveform[-kept:] = _vocode(pipeline, last, options_in(pipeline, params), row).flatten()[-kept:]
        waveforms.append(waveform[None] if pipeline.vocoder is None or len(set(lengths)) == 1 else waveform)
    return waveforms


@torch.no_grad()
def _vocode(pipeline: Any, frames: Tensor, options: dict[str, Any], row: int) -> Any:
    if pipeline.vocoder is not None:
        return pipeline.vocoder(frames)
    model, speaker = pipeline.model, options.get("speaker_id")
    if speaker is None or model.config.num_speakers == 1:
        return model.decoder(frames.mT)
    speakers = torch.as_tensor(speaker, device=frames.device).flatten()
    return model.decoder(frames.mT, model.embed_speaker(speakers[row % len(speakers)][None])[..., None])

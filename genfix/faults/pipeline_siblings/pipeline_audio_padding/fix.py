"""The pipeline keeps the batch's padded waveforms, and drops their lengths.

The trigger is a batch on a model that gives the lengths. Upstream has no fix.
"""

from contextvars import ContextVar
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
# While a batch runs, a list that gains the shape of its padded waveforms and the length of each.
_measured: ContextVar[list[Any] | None] = ContextVar("genfix_audio_padding", default=None)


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


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    """Gives each waveform its own end. It does so here, so that what a subclass then does to it stays."""
    if (measured := _measured.get()) is None:
        return stock(self, model_inputs, **params)
    seen: list[Any] = []

    def noting_frames(run: Stock, /, **call: Any) -> Any:
        if self.vocoder is None:
            output = run(**call)
            waveform, lengths, spectrogram = output[:3]  # by place, as a config can ask for a tuple
            seen[:] = spectrogram.mT, (lengths // (waveform.shape[-1] // spectrogram.shape[-1])).tolist()
            return output
        seen[:] = run(**call, return_output_lengths=True)[:2]
        return seen[0]

    padded = stand_in.forward_with(noting_frames, stock, self, model_inputs, params)
    if not seen or not isinstance(padded, Tensor) or padded.dim() != 2 or padded.shape[-1] % seen[0].shape[1]:
        return padded
    frames, lengths = seen
    hop = padded.shape[-1] // frames.shape[1]
    for row, length in enumerate(lengths):
        if length < frames.shape[1]:
            hit(__name__)
            last = frames[row : row + 1, max(length - 2 * _REACH, 0) : length]
            end, kept = length * hop, min(length, _REACH) * hop
            padded[row, end - kept : end] = _vocode(self, last, options_in(self, params), row).flatten()[-kept:]
            padded[row, end:] = 0
    measured[:] = padded.shape, [length * hop for length in lengths]
    return padded


def _each_to_its_length(pipeline: Any, forward: Stock, inputs: Any, params: dict[str, Any]) -> list[Any]:
    if (count := len(inputs["input_ids"])) == 1:
        if pipeline.vocoder is not None:  # Stock would take each sample for an input.
            hit(__name__)
        return [forward(inputs, **params)]
    measured: list[Any] = []
    token = _measured.set(measured)
    try:
        padded = forward(inputs, **params)
    finally:
        _measured.reset(token)
    if not measured or getattr(padded, "shape", None) != measured[0]:  # A subclass has made something else of it.
        return [share_of(padded, row, count) for row in range(count)]
    lengths = measured[1]
    keeps_its_row = pipeline.vocoder is None or len(set(lengths)) == 1
    waveforms = [padded[row, :length].clone() for row, length in enumerate(lengths)]
    return [waveform[None] for waveform in waveforms] if keeps_its_row else waveforms


@torch.no_grad()
def _vocode(pipeline: Any, frames: Tensor, options: dict[str, Any], row: int) -> Any:
    if pipeline.vocoder is not None:
        return pipeline.vocoder(frames)
    model, speaker = pipeline.model, options.get("speaker_id")
    if speaker is None or model.config.num_speakers == 1:
        return model.decoder(frames.mT)
    speakers = torch.as_tensor(speaker, device=frames.device).flatten()
    return model.decoder(frames.mT, model.embed_speaker(speakers[row % len(speakers)][None])[..., None])

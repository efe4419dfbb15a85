"""`TextToAudioPipeline._forward` returns the batch's padded waveforms, and drops their lengths.

For VITS and SpeechT5, the patch captures the lengths and the spectrogram. It runs the vocoder again on the end of each
shorter row, and cuts the rows when the batch is split.
"""

from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import model_calls
from genfix.support.pipelines.groups import rows_of_input
from genfix.support.pipelines.model_calls import intercept_model_calls
from genfix.support.pipelines.params import is_kind, options_in
from genfix.support.pipelines.targets import AUDIO
from genfix.support.pipelines.unbatch import unbatch_results

# A vocoder's receptive field reaches into the padding. HiFi-GAN's is less than half of this many frames.
_VOCODER_CONTEXT = 32

MODEL = model_calls.MODEL
# While a batch runs, `forward` puts the shape of its waveforms and their true lengths in this list.
_waveform_lengths: ContextVar[list[Any] | None] = ContextVar("genfix_audio_padding", default=None)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    if (
        is_kind(self, AUDIO)
        and not {"return_dict", "return_output_lengths"} & options_in(self, call["forward_params"]).keys()
    ):
        kind = self.model.config.model_type
        if kind == "vits" or (kind == "speecht5" and self.vocoder is not None):
            unbatch_results(results, partial(_split_at_true_lengths, self))
    return results


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    """Corrects the end of each padded waveform. It does so here, so that a subclass's later edits are kept."""
    if (measured := _waveform_lengths.get()) is None:
        return stock(self, model_inputs, **params)
    captured: list[Any] = []

    def capture_spectrogram(run: Stock, /, **call: Any) -> Any:
        if self.vocoder is None:
            output = run(**call)
            waveform, lengths, spectrogram = output[:3]  # The output may be a tuple.
            captured[:] = spectrogram.mT, (lengths // (waveform.shape[-1] // spectrogram.shape[-1])).tolist()
            return output
        captured[:] = run(**call, return_output_lengths=True)[:2]
        return captured[0]

    padded = intercept_model_calls(capture_spectrogram, stock, self, model_inputs, params)
    if not captured or not isinstance(padded, Tensor) or padded.dim() != 2 or padded.shape[-1] % captured[0].shape[1]:
        return padded
    frames, lengths = captured
    hop = padded.shape[-1] // frames.shape[1]
    for row, length in enumerate(lengths):
        if length < frames.shape[1]:
            hit(__name__)
            last = frames[row : row + 1, max(length - 2 * _VOCODER_CONTEXT, 0) : length]
            end, kept = length * hop, min(length, _VOCODER_CONTEXT) * hop
            padded[row, end - kept : end] = _vocode(self, last, options_in(self, params), row).flatten()[-kept:]
            padded[row, end:] = 0
    measured[:] = padded.shape, [length * hop for length in lengths]
    return padded


def _split_at_true_lengths(pipeline: Any, forward: Stock, inputs: Any, params: dict[str, Any]) -> list[Any]:
    if (count := len(inputs["input_ids"])) == 1:
        if pipeline.vocoder is not None:  # Stock would take each audio sample for a row of the batch.
            hit(__name__)
        return [forward(inputs, **params)]
    measured: list[Any] = []
    token = _waveform_lengths.set(measured)
    try:
        padded = forward(inputs, **params)
    finally:
        _waveform_lengths.reset(token)
    if isinstance(padded, tuple):  # Stock's iterator splits only its first part.
        padded = padded[0]
    if not measured or getattr(padded, "shape", None) != measured[0]:  # A subclass has changed the output.
        return [rows_of_input(padded, row, count) for row in range(count)]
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

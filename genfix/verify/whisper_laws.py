"""The laws of generation, as checks of any Whisper. They need no tokenizer and no audio."""

import math
from typing import Any

import torch
from torch import Tensor
from transformers import LogitsProcessorList

from genfix.verify.model_laws import Law, NotApplicable, relative_error

_STEPS = 6


class WhisperProbe:
    """As for a text model, each check returns the largest error of a row's scores, as a share of their spread."""

    def __init__(self, model: Any) -> None:
        self._model, self._window = model, 2 * model.config.max_source_positions
        noise = torch.randn(
            2, model.config.num_mel_bins, 2 * self._window + 20, generator=torch.Generator().manual_seed(0)
        )
        self._files = (noise / 2).to(model.device, model.dtype)

    def batch(self) -> float:
        return self._error(self._files[..., : self._window], use_cache=False)

    def cache(self) -> float:
        return self._error(self._files[:1, :, : self._window])

    def beams(self) -> float:
        return self._error(self._files[:1, :, : self._window], num_beams=3)

    def long_files(self) -> float:
        """It compares tokens. The thresholds never skip or retry a window, but their code runs."""
        last_token = getattr(self._model.generation_config, "no_timestamps_token_id", None)
        if last_token is None:
            raise NotApplicable("its generation config has no timestamps")
        lengths = [self._window + 20, 2 * self._window + 20]

        def without_timestamps(input_ids: Tensor, scores: Tensor) -> Tensor:
            """Leaves only the timestamp that opens a window. Others could make the next window start 20 ms later."""
            return scores.index_fill(1, torch.arange(last_token + 2, scores.shape[1], device=scores.device), -math.inf)

        def segments(rows: list[int]) -> list[Any]:
            width = max(lengths[row] for row in rows)
            mask = torch.stack([torch.arange(width) < lengths[row] for row in rows]).long().to(self._model.device)
            options = {
                "temperature": 0.0,
                "no_speech_threshold": 1.0,
                "logprob_threshold": -1e30,
                "return_segments": True,
            }
            output = self._generate(
                self._files[rows, :, :width], without_timestamps, attention_mask=mask, return_timestamps=True, **options
            )
            return [[segment["tokens"].tolist() for segment in of_file] for of_file in output["segments"]]

        return 0.0 if segments([0, 1]) == segments([0]) + segments([1]) else math.inf

    def _generate(self, features: Tensor, processor: Any, **options: Any) -> Any:
        options = {"num_beams": 1, "max_new_tokens": _STEPS, **options}
        return self._model.generate(
            input_features=features, logits_processor=LogitsProcessorList([processor]), **options
        )

    def _error(self, features: Tensor, **options: Any) -> float:
        """A processor sees each step's rows and scores in one form on every release, whatever generate() returns."""
        steps: list[tuple[Tensor, Tensor]] = []
        ends = torch.as_tensor(self._model.generation_config.eos_token_id, device=features.device).flatten()

        def record(input_ids: Tensor, scores: Tensor) -> Tensor:
            steps.append((input_ids.clone(), scores.clone()))
            return scores.index_fill(1, ends, -math.inf)  # A row that ended at once would leave the cache untested.

        self._generate(features, record, return_timestamps=False, **options)
        with torch.no_grad():
            encoded = [self._model.get_encoder()(file[None]) for file in features]
            errors = []
            for input_ids, scores in steps[:_STEPS]:
                for row, (ids, seen) in enumerate(zip(input_ids, scores, strict=True)):
                    file = encoded[row * len(features) // len(input_ids)]
                    right = self._model(encoder_outputs=file, decoder_input_ids=ids[None], use_cache=False).logits[
                        0, -1
                    ]
                    is_allowed = seen.isfinite()  # Whisper suppresses some tokens.
                    errors.append(relative_error(seen[None, is_allowed], right[None, is_allowed]))
        return max(errors)


WHISPER_LAWS = (
    Law("batch", "a file is transcribed in a batch as it is alone", WhisperProbe.batch, "Send files one at a time."),
    Law("cache", "the cache changes only the speed", WhisperProbe.cache, "Pass use_cache=False."),
    Law("beams", "each beam follows its own history", WhisperProbe.beams, "Use one beam."),
    Law(
        "long files",
        "a file of several windows is transcribed in a batch as it is alone",
        WhisperProbe.long_files,
        "Send long files one at a time, with no thresholds, or pass chunk_length_s to the pipeline.",
    ),
)

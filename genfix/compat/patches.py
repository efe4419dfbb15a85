"""`genfix.patches` and its modules, as pickled pipelines and processors name them.

Unpickling fills in the attributes, so the classes need no constructors.
"""

import math
from typing import Any

import torch
from torch import Tensor

from genfix.compat import stand_in_for
from genfix.faults.logits_processors.penalty_padding import fix as penalty_padding
from genfix.faults.logits_processors.penalty_padding import prompt_padding
from genfix.faults.pipeline_inputs.pipeline_lost_inputs.fix import _collate  # noqa: F401
from genfix.faults.pipeline_inputs.pipeline_unbatch.fix import CountableOutputs
from genfix.support.ownership import Stock
from genfix.support.pipelines.candidates import InputFields  # noqa: F401
from genfix.support.pipelines.stop_sequence import StopIds
from genfix.support.proxies import shallow_replace

stand_in_for(__name__, "pipeline.candidates", "pipeline.pipeline_lost_inputs", "pipeline.pipeline_unbatch")
stand_in_for(__name__, "processors.guidance_rows", "processors.penalty_padding", "processors.prefix_fn_rows")
stand_in_for(__name__, "text.pipeline_stop_sequence", "text.stop_matcher")


class _StopSequence(StopIds):
    strings: tuple[str, ...]
    users_eos: Any
    # A further copy must keep the strings, which this pipeline has nowhere else.
    __reduce__: Any = object.__reduce__

    @property
    def stop(self) -> dict[str, Any]:  # type: ignore[override]
        encoded = {string: [] if position else list(self) for position, string in enumerate(self.strings)}
        return {"encoded": encoded, "users_eos": self.users_eos}


class StopMatcher:
    _automata: list[tuple[Tensor, Tensor]]

    def __call__(self, input_ids: Tensor, scores: Any, **options: Any) -> Tensor:
        stopped = input_ids.new_zeros(len(input_ids), dtype=torch.bool)
        for moves, completes in self._automata:
            *earlier, last = input_ids[:, -len(moves) :].clamp(max=moves.shape[1] - 1).unbind(dim=1)
            matched = torch.zeros_like(last)
            for tokens in earlier:
                matched = moves[matched, tokens]
            stopped = stopped | completes[matched, last]
        return stopped


class _EndAfterStop:
    _matcher: StopMatcher
    _eos: int
    _prompt_length: int

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        has_stopped = self._matcher(input_ids, None) & (input_ids.shape[1] > self._prompt_length)
        only_eos = torch.full_like(scores, -math.inf)
        only_eos[:, self._eos] = 0
        return torch.where(has_stopped[:, None], only_eos, scores)


class _History(dict[str, Any]):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(state)


class PromptPadding:
    is_padding: Tensor
    _order: Tensor | None


class _AroundAProcessor:
    _real: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_real"), name)


class _BlindToPadding(_AroundAProcessor):
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        padding = prompt_padding.PromptPadding(self._padding.is_padding, self._padding._order)
        if input_ids.shape[1] < padding.width:
            return self._real(input_ids, scores)
        if isinstance(self, _NGramBan):
            return penalty_padding.without_repeats(self._real.ngram_size, padding, input_ids, scores)
        return self._real(padding.overwritten(input_ids, self._filler), scores)


class _NGramBan(_BlindToPadding):
    pass


class _AcceptsNoContext(_AroundAProcessor):
    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        if input_ids.shape[1]:
            return self._real(input_ids, scores)
        allowed_tokens = self._real._prefix_allowed_tokens_fn
        view = shallow_replace(
            self._real, _prefix_allowed_tokens_fn=lambda row, sequence: allowed_tokens(row, sequence[:0])
        )
        return view(input_ids.new_zeros(len(input_ids), 1), scores)


def _by_input(allowed_tokens: Stock, samples: int, row: int, sequence: Tensor) -> Any:
    return allowed_tokens(row // samples, sequence)


def _infer_measurably(infer: Stock, inputs: Any, /, **options: Any) -> Any:
    return CountableOutputs(infer)(inputs, **options)

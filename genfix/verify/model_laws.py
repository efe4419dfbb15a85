"""The laws of generation, as checks of any text model. The oracle is one pass over a row alone, with no cache."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from genfix.support.cache.cache_state import cache_in

_STEPS, _TURN, _SHORTEST, _WIDEST_WINDOW = 6, 4, 12, 1024


class NotApplicable(Exception):
    """The law is about something that this model lacks."""


class Probe:
    """Each check returns the largest error of a row's scores, as a share of their spread."""

    def __init__(self, model: Any) -> None:
        self._model, self._has_an_encoder = model, model.config.is_encoder_decoder
        text, size = (
            getattr(model.config, "text_config", None) or model.config,
            model.get_input_embeddings().num_embeddings,
        )
        self._pad, special = use_plain_options(model)
        window = getattr(text, "sliding_window", None)
        length = (
            max(window - _STEPS // 2, _SHORTEST) if isinstance(window, int) and window <= _WIDEST_WINDOW else _SHORTEST
        )
        if (context := getattr(text, "max_position_embeddings", None) or 0) > 0:
            length = max(min(length, context - 2 * _STEPS - _TURN), 4)
        # The lower ids are text in every vocabulary; the last ones may stand for pictures, or be unused.
        words = torch.tensor([token for token in range(size // 2 if size > 64 else size) if token not in special])
        drawn = words[torch.randint(len(words), (2 * length,), generator=torch.Generator().manual_seed(0))].tolist()
        self._long, self._other = drawn[: length - 2] + drawn[:2], drawn[length:]  # Its end recurs, for a draft.

    def batch(self) -> float:
        return self._error([self._other[: len(self._long) // 3], self._long])

    def cache(self) -> float:
        return self._error([self._long])

    def second_turn(self) -> float:
        if self._has_an_encoder:
            raise NotApplicable("a new source needs a new cache")
        first = self._generate([self._long])
        if (cache := cache_in(first)) is None:
            raise NotApplicable("generate() returns no cache for this model")
        parameters = inspect.signature(self._model.forward).parameters
        name = "cache_params" if "cache_params" in parameters else next(key for key in first if first[key] is cache)
        return self._error(
            [first.sequences[0].tolist() + self._other[:_TURN]], cache_implementation=None, **{name: cache}
        )

    def beams(self) -> float:
        return self._error([self._long], num_beams=4, num_return_sequences=4)

    def drafts(self) -> float:
        return self._error([self._long], prompt_lookup_num_tokens=3)

    def _generate(self, prompts: list[list[int]], **options: Any) -> Any:
        ids = torch.full((len(prompts), max(map(len, prompts))), self._pad)
        mask = torch.zeros_like(ids)
        for row, prompt in enumerate(prompts):
            text = slice(len(prompt)) if self._has_an_encoder else slice(-len(prompt), None)
            ids[row, text], mask[row, text] = torch.tensor(prompt), 1
        inputs = {"input_ids": ids.to(self._model.device), "attention_mask": mask.to(self._model.device)}
        scored = {"return_dict_in_generate": True, "output_scores": True, "do_sample": False, "use_cache": True}
        return self._model.generate(**inputs, max_new_tokens=_STEPS, **scored, **options)

    def _error(self, prompts: list[list[int]], **options: Any) -> float:
        output, errors = self._generate(prompts, **options), []
        start = 1 if self._has_an_encoder else max(map(len, prompts))
        if output.sequences.shape[1] != start + _STEPS:
            return float("inf")
        for row, sequence in enumerate(output.sequences):
            sources = output.beam_indices[row, :_STEPS] if "beam_indices" in output else [row] * _STEPS
            scores = torch.stack([step[source] for step, source in zip(output.scores, sources, strict=False)])
            prompt = sequence.new_tensor(prompts[row * len(prompts) // len(output.sequences)])
            errors.append(relative_error(scores, self._alone(prompt, sequence[start - 1 : -1])))
        return max(errors)

    @torch.no_grad()
    def _alone(self, prompt: Tensor, fed: Tensor) -> Any:
        """`fed` is the token before each new one."""
        if self._has_an_encoder:
            return self._model(input_ids=prompt[None], decoder_input_ids=fed[None], use_cache=False).logits[0]
        return self._model(input_ids=torch.cat([prompt, fed[1:]])[None], use_cache=False).logits[0, -_STEPS:]


def use_plain_options(model: Any) -> tuple[int, list[int]]:
    """Drops the checkpoint's penalties and sampling, which change the scores. Returns a pad id and the special ids."""
    own, size = model.generation_config, model.get_input_embeddings().num_embeddings
    ids = (own.pad_token_id, own.bos_token_id, own.eos_token_id)
    special = [token for value in ids if value is not None for token in torch.as_tensor(value).flatten().tolist()]
    pad = next((token for token in special if 0 <= token < size), 0)
    model.generation_config = transformers.GenerationConfig(
        pad_token_id=pad,
        bos_token_id=own.bos_token_id,
        eos_token_id=size + 1,  # Some releases need one.
        decoder_start_token_id=own.decoder_start_token_id,
        cache_implementation=getattr(own, "cache_implementation", None),
    )
    return pad, special


def relative_error(scores: Tensor, right: Tensor) -> float:
    allowed = (right.float() > -1e4).all(dim=0)  # Some models mask tokens themselves.
    scores, right = (x - x.mean(dim=1, keepdim=True) for x in (scores[:, allowed].double(), right[:, allowed].double()))
    return float(((scores - right).norm() / right.norm().clamp(min=1e-12)).nan_to_num(float("inf")))


class Law(NamedTuple):
    name: str
    claim: str
    check: Callable[[Any], float]  # It gets the probe.
    avoid: str


LAWS = (
    Law("batch", "a padded prompt is answered as it is alone", Probe.batch, "Send prompts one at a time."),
    Law("cache", "the cache changes only the speed", Probe.cache, "Pass use_cache=False."),
    Law("second turn", "a turn goes on from an earlier cache", Probe.second_turn, "Pass the whole chat and no cache."),
    Law("beams", "each beam follows its own history", Probe.beams, "Use one beam."),
    Law("drafts", "a draft changes only the speed", Probe.drafts, "Use no prompt lookup and no assistant model."),
)

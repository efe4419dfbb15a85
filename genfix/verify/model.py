"""The user's model: encoding prompts for it, and generating with a given set of patches."""

from collections.abc import Callable
from contextlib import nullcontext
from itertools import dropwhile, takewhile
from typing import Any

import torch

from genfix.engine.problems import one_line
from genfix.support.versions import loads_old_modes_from_the_hub
from genfix.verify.comparison import Output
from genfix.verify.loading import Checkpoint
from genfix.verify.options import known_options
from genfix.verify.prompts import Prompt
from genfix.verify.trials import Exercise, Patches, trial

_NO_LIMIT = 10**9  # A tokenizer without a length limit gives a far larger number.


class Model:
    def __init__(self, checkpoint: Checkpoint, seed: int, tick: Callable[[], None]) -> None:
        self._tokenizer, self._model = checkpoint.tokenizer(), checkpoint.model()
        self._seed, self._tick = seed, tick
        self.option_names = known_options()
        self._device, self._trusts_remote_code = self._model.device, checkpoint.trust_remote_code
        config = self._model.config
        config = getattr(config, "text_config", None) or config
        limits = (getattr(config, "max_position_embeddings", None), self._tokenizer.model_max_length)
        self.context = next((limit for limit in limits if limit and 0 < limit < _NO_LIMIT), None)

    def encode(self, prompt: Prompt) -> list[int]:
        """Raises ValueError, with the cause, for a prompt that this model cannot take."""
        text = prompt.content if isinstance(prompt.content, str) else self._render_chat(prompt.content)
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=isinstance(prompt.content, str))
        if not ids:
            raise ValueError("the prompt has no tokens")
        if self.context and len(ids) > self.context:
            raise ValueError(f"the prompt has {len(ids)} tokens, and the model's context is {self.context}")
        return ids

    def generate(
        self, prompts: list[list[int]], options: dict[str, Any], patches: Patches, exercise: Exercise | None = None
    ) -> list[Output]:
        options = self._complete(options)
        inputs = self._pad(prompts, options["pad_token_id"])
        self._tick()
        with exercise.recording() if exercise else nullcontext(), trial(patches, self._seed):
            try:
                result = self._model.generate(**inputs, **options)
            except Exception as error:
                return [Output(error=f"{one_line(error):.300}")] * len(prompts)
        start = 1 if self._model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
        sequences = getattr(result, "sequences", result)[:, start:]
        by_prompt = sequences.unflatten(0, (len(prompts), -1)).tolist()
        return [self._output(rows, options) for rows in by_prompt]

    def _render_chat(self, messages: list[dict[str, Any]]) -> Any:
        if not getattr(self._tokenizer, "chat_template", None):
            raise ValueError("these are chat messages, and the model has no chat template")
        ending = "continue_final_message" if messages[-1]["role"] == "assistant" else "add_generation_prompt"
        try:
            return self._tokenizer.apply_chat_template(messages, tokenize=False, **{ending: True})
        except Exception as error:
            raise ValueError(f"the chat template refuses these messages: {one_line(error)}") from None

    def _pad_id(self) -> int:
        ids = (self._model.generation_config.pad_token_id, self._tokenizer.pad_token_id, self._tokenizer.eos_token_id)
        return next((index for index in ids if index is not None and index >= 0), 0)

    def _pad(self, prompts: list[list[int]], pad_id: int) -> dict[str, torch.Tensor]:
        width = max(map(len, prompts))

        def filled(rows: list[list[int]], filler: int) -> torch.Tensor:
            pairs = ((row, [filler] * (width - len(row))) for row in rows)
            padded = [row + gap if self._model.config.is_encoder_decoder else gap + row for row, gap in pairs]
            return torch.tensor(padded, device=self._device)

        mask = filled([[1] * len(prompt) for prompt in prompts], 0)
        return {"input_ids": filled(prompts, pad_id), "attention_mask": mask}

    def _complete(self, options: dict[str, Any]) -> dict[str, Any]:
        options, config = dict(options), self._model.generation_config
        if options.get("pad_token_id") is None:
            options["pad_token_id"] = self._pad_id()
        heals, stops = (options.get(name, getattr(config, name, None)) for name in ("token_healing", "stop_strings"))
        if heals:  # It pads the prompts again, with the tokenizer.
            self._tokenizer.pad_token = self._tokenizer.convert_ids_to_tokens(options["pad_token_id"])
            self._tokenizer.padding_side = "right" if self._model.config.is_encoder_decoder else "left"
        if heals or stops:
            options["tokenizer"] = self._tokenizer
        # From 4.57, some decoding modes are themselves remote code.
        if "custom_generate" in options or loads_old_modes_from_the_hub(self._model):
            options["trust_remote_code"] = self._trusts_remote_code
        return options

    def _output(self, rows: list[list[int]], options: dict[str, Any]) -> Output:
        eos = options.get("eos_token_id", self._model.generation_config.eos_token_id)
        ends = set() if eos is None else set(torch.as_tensor(eos).flatten().tolist())
        answers = [list(takewhile(lambda index: index >= 0 and index not in ends, ids)) for ids in rows]
        texts = tuple(self._tokenizer.decode(ids, skip_special_tokens=True) for ids in answers)
        unpadded = tuple(_without_trailing(options["pad_token_id"], ids) for ids in answers)
        tokens = tuple(" ".join(map(str, self._tokenizer.convert_ids_to_tokens(ids))) for ids in unpadded)
        return Output(
            texts, tuple(rows), unpadded, value=texts[0] if len(texts) == 1 else list(texts), exact_texts=tokens
        )


def _without_trailing(pad_id: int, ids: list[int]) -> list[int]:
    """After a stop string, padding follows with no EOS before it."""
    return list(dropwhile(lambda index: index == pad_id, reversed(ids)))[::-1]

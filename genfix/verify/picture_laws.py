"""The laws of generation, as checks of any vision-language model, with pictures that are made here.

The oracle is one pass over a row alone, with its pictures and no cache.
"""

from typing import Any

import torch
import transformers
from torch import Tensor

from genfix.support.cache.cache_state import cache_in
from genfix.support.model_state import attends_to_the_whole_prompt, owner_of_rope_deltas
from genfix.support.multimodal.inputs import is_placeholder
from genfix.verify.model_laws import LAWS, Law, NotApplicable, relative_error, use_plain_options

Message = list[str | int]  # A number stands for a picture.
_STEPS, _ROOM = 4, 64
_QUESTION: list[Message] = [["Look closely at this", 0, "What is there? Look closely at this"]]
_SHORT: list[Message] = [[1, "Colour?"]]
_TWO_PICTURES: list[Message] = [[0, "and", 1, "How do they differ?"]]
_CHAT: list[Message] = [*_QUESTION, ["Some stripes."], [1, "And here?"]]
_TEXT_TURN: list[Message] = [*_QUESTION, ["Some stripes."], ["Which colour?"]]


class PictureProbe:
    """As for a text model, each check returns the largest error of a row's scores, as a share of their spread."""

    def __init__(self, model: Any, processor: Any) -> None:
        self._model, self._processor = model, processor
        pad, _ = use_plain_options(model)
        processor.tokenizer.padding_side = "left"
        if processor.tokenizer.pad_token is None:
            processor.tokenizer.pad_token = processor.tokenizer.convert_ids_to_tokens(pad)
        if hasattr(processor.image_processor, "do_image_splitting"):  # It would make 17 tiles of a small picture.
            processor.image_processor.do_image_splitting = False

    def batch(self) -> float:
        return self._error([_SHORT, _QUESTION])

    def cache(self) -> float:
        return self._error([_QUESTION])

    def cached_start(self) -> float:
        inputs = self._inputs([_QUESTION])
        # The last token before the placeholders may open the picture.
        if (end := int((is_placeholder(self._model, inputs["input_ids"][0]).cumsum(0) == 0).sum()) - 1) < 1:
            raise NotApplicable("its prompts open with the picture")
        text = {name: inputs[name][:, :end] for name in ("input_ids", "attention_mask")}
        return self._error([_QUESTION], **self._cache_of(text, inputs))

    def second_turn(self) -> float:
        return self._error([_CHAT], **self._first_turn_of(_CHAT))

    def other_call(self) -> float:
        cache = self._first_turn_of(_TEXT_TURN)
        self._model.generate(**self._inputs([_TWO_PICTURES]), max_new_tokens=1)
        return self._error([_TEXT_TURN], **cache)

    def beams(self) -> float:
        return self._error([_TWO_PICTURES], num_beams=2, num_return_sequences=2)

    def drafts(self) -> float:
        return self._error([_QUESTION], prompt_lookup_num_tokens=3)

    def _first_turn_of(self, chat: list[Message]) -> dict[str, Any]:
        first, whole = self._inputs([chat[:1]], is_open=False), self._inputs([chat])
        if not torch.equal(first["input_ids"], whole["input_ids"][:, : first["input_ids"].shape[1]]):
            raise NotApplicable("its processor writes the first turn anew in a longer chat")
        return self._cache_of(first, whole)

    def _cache_of(self, start: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
        if attends_to_the_whole_prompt(self._model):
            raise NotApplicable("its whole prompt attends both ways")
        # The limit leaves room in a cache of fixed size, and the criterion ends the call at once.
        stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: ids.new_ones(len(ids)).bool()])
        ends = {"max_length": whole["input_ids"].shape[1] + _ROOM, "stopping_criteria": stop}
        output = self._model.generate(**start, **ends, return_dict_in_generate=True, use_cache=True)
        if (cache := cache_in(output)) is None:
            raise NotApplicable("generate() returns no cache for this model")
        return {next(key for key in output if output[key] is cache): cache, "cache_implementation": None}

    def _error(self, chats: list[list[Message]], **options: Any) -> float:
        inputs, errors = self._inputs(chats), []
        scored = {"return_dict_in_generate": True, "output_scores": True, "do_sample": False, "use_cache": True}
        output = self._model.generate(**inputs, max_new_tokens=_STEPS, **scored, **options)
        if len(output.scores) != _STEPS:
            return float("inf")
        for row, sequence in enumerate(output.sequences):
            sources = output.beam_indices[row, :_STEPS] if "beam_indices" in output else [row] * _STEPS
            scores = torch.stack([step[source] for step, source in zip(output.scores, sources, strict=False)])
            chat = chats[row * len(chats) // len(output.sequences)]
            errors.append(relative_error(scores, self._alone(chat, sequence[None, -_STEPS:-1])))
        return max(errors)

    @torch.no_grad()
    def _alone(self, chat: list[Message], written: Tensor) -> Any:
        inputs = self._inputs([chat])
        ids, is_prefix = inputs["input_ids"], attends_to_the_whole_prompt(self._model)
        if is_prefix:  # With labels, the model takes from the token types where the prompt ends.
            inputs |= {"token_type_ids": torch.zeros_like(ids), "labels": ids}
        added = {"input_ids": written, "labels": written, "attention_mask": torch.ones_like(written)}
        added |= {name: torch.full_like(written, int(is_prefix)) for name in inputs if name.endswith("token_type_ids")}
        if (sees := inputs.get("cross_attention_mask")) is not None:
            added["cross_attention_mask"] = sees[:, -1:].expand(-1, written.shape[1], -1, -1)
        inputs |= {name: torch.cat([inputs[name], more], dim=1) for name, more in added.items() if name in inputs}
        if (owner := owner_of_rope_deltas(self._model)) is not None:
            owner.rope_deltas = None
        return self._model(**inputs, use_cache=False).logits[0, -_STEPS:]

    def _inputs(self, chats: list[list[Message]], *, is_open: bool = True) -> dict[str, Any]:
        pictures = [[_picture(part) for message in chat for part in message if isinstance(part, int)] for chat in chats]
        texts = [self._text(chat, is_open) for chat in chats]
        try:
            inputs = self._processor(text=texts, images=pictures, padding=True, return_tensors="pt")
        except (TypeError, ValueError):  # Some processors take only a flat list.
            flat = [picture for row in pictures for picture in row]
            inputs = self._processor(text=texts, images=flat, padding=True, return_tensors="pt")
        inputs.pop("labels", None)
        return dict(inputs.to(self._model.device).to(self._model.dtype))

    def _text(self, chat: list[Message], is_open: bool) -> Any:
        if not self._processor.chat_template:
            mark = str(getattr(self._processor, "image_token", "<image>"))
            return " ".join(mark if isinstance(part, int) else part for message in chat for part in message)
        messages = [
            {
                "role": ("user", "assistant")[turn % 2],
                "content": [
                    {"type": "image"} if isinstance(part, int) else {"type": "text", "text": part} for part in message
                ],
            }
            for turn, message in enumerate(chat)
        ]
        return self._processor.apply_chat_template(messages, add_generation_prompt=is_open, tokenize=False)


def _picture(number: int) -> Any:
    """Coloured stripes, which run across in one picture and down in the other."""
    from PIL import Image

    colours = torch.randint(256, (8, 1, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(number))
    stripes = Image.fromarray(colours.transpose(0, number).contiguous().numpy())
    return stripes.resize((112, 112), Image.Resampling.NEAREST)


_OF_TEXT, _NO_CACHE = {law.name: law for law in LAWS}, "Pass the whole chat and no cache."
PICTURE_LAWS = (
    _OF_TEXT["batch"]._replace(check=PictureProbe.batch),
    _OF_TEXT["cache"]._replace(check=PictureProbe.cache),
    Law("cached start", "a picture after a cached text is seen", PictureProbe.cached_start, _NO_CACHE),
    _OF_TEXT["second turn"]._replace(check=PictureProbe.second_turn),
    Law("other call", "a cached turn does not depend on the calls in between", PictureProbe.other_call, _NO_CACHE),
    _OF_TEXT["beams"]._replace(claim="each beam has its own history and pictures", check=PictureProbe.beams),
    _OF_TEXT["drafts"]._replace(check=PictureProbe.drafts),
)

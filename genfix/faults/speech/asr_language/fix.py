"""The tokenizer reads the language from a token that generate() no longer returns (upstream reports 27604 and 39404).

The trigger is `return_language`. Upstream mended it for one file without word times in 5.7.0.
"""

from contextvars import ContextVar
from typing import Any

from torch.nn.functional import pad

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.speech.overhearing import Overheard, chunks_in, is_whisper, take
from genfix.faults.views import Detour

_LANGUAGE = "genfix_language"
_PROMPTS = Overheard("whisper_prompts")
_is_asked_for: ContextVar[bool] = ContextVar("genfix_asr_language", default=False)


class _ForTheLanguage(int):
    """COMPATIBILITY: a false `return_segments`, which a pipeline's pickle from 0.2.0 can hold."""


class _AskingForTheLanguage(Detour):
    """Tells `_forward` of the option. A subclass's may take no further parameter."""

    def __call__(self, inputs: Any, /, **params: Any) -> Any:
        token = _is_asked_for.set(True)
        try:
            return self.function(inputs, **params)
        finally:
            _is_asked_for.reset(token)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    chunks: Any = getattr(results, "loader", None)
    if is_whisper(self) and call["postprocess_params"].get("return_language") and hasattr(chunks, "infer"):
        hit(__name__)
        chunks.infer = _AskingForTheLanguage(chunks.infer)
    return results


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not _is_asked_for.get() or params.get("return_segments"):
        return stock(self, model_inputs, **params)
    params = {name: value for name, value in params.items() if name not in ("return_segments", "return_language")}
    outputs, noted = _PROMPTS.during(stock, self, model_inputs, params)
    if noted:  # Any later ones are an assistant's.
        known, prompts = noted[0]
        languages = [next((token for token in prompt if token in known), None) for prompt in prompts]
        outputs[_LANGUAGE] = languages * (chunks_in(outputs) // len(languages))
    return outputs


def retrieve_init_tokens(stock: Stock, self: Any, /, **call: Any) -> Any:
    prompts = stock(self, **call)
    if _PROMPTS.is_listening():
        rows = prompts.tolist() if hasattr(prompts, "tolist") else [prompts]  # On 4.40, all rows share one.
        _PROMPTS.note((set(getattr(call["generation_config"], "lang_to_id", {}).values()), rows))
    return prompts


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    languages = [take(output, _LANGUAGE) for output in model_outputs]
    named = [_beginning_with(language, output) for language, output in zip(languages, model_outputs, strict=True)]
    if len(set(languages) - {None}) < 2 or params.get("return_timestamps"):
        return stock(self, named, **params)
    # A change of language ends a chunk, and the overlap of its neighbours would come twice in the text.
    return {**stock(self, named, **params), "text": stock(self, model_outputs, **params)["text"]}


def _beginning_with(language: int | None, output: dict[str, Any]) -> dict[str, Any]:
    if language is None or language in output["tokens"]:
        return dict(output)  # Stock empties it.
    named = {**output, "tokens": pad(output["tokens"], (1, 0), value=language)}
    if "token_timestamps" in output:
        named["token_timestamps"] = [pad(output["token_timestamps"][0], (1, 0))]
    return named

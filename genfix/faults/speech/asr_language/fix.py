"""`WhisperTokenizer._decode_asr` reads the language from a token that Whisper's generate() no longer returns.

The patch captures each row's language token in `_retrieve_init_tokens`, carries it in the outputs of `_forward`, and
puts it before the row's tokens in `postprocess`. Upstream's fix in 5.7 covers one file without word timestamps.
"""

from contextvars import ContextVar
from typing import Any

from torch.nn.functional import pad

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.capture import Capture, chunk_count, is_whisper, pop_field
from genfix.support.proxies import PicklableWrapper

_LANGUAGE = "genfix_language"
_PROMPTS = Capture("whisper_prompts")
_return_language: ContextVar[bool] = ContextVar("genfix_asr_language", default=False)


class _ForTheLanguage(int):
    """COMPATIBILITY: a false `return_segments`, which a pipeline's pickle from 0.2.0 can hold."""


class _WithReturnLanguage(PicklableWrapper):
    """Tells the wrapper of `_forward` about `return_language`. A subclass's `_forward` may take no such argument."""

    def __call__(self, inputs: Any, /, **params: Any) -> Any:
        token = _return_language.set(True)
        try:
            return self.function(inputs, **params)
        finally:
            _return_language.reset(token)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    chunks: Any = getattr(results, "loader", None)
    if is_whisper(self) and call["postprocess_params"].get("return_language") and hasattr(chunks, "infer"):
        hit(__name__)
        chunks.infer = _WithReturnLanguage(chunks.infer)
    return results


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not _return_language.get() or params.get("return_segments"):
        return stock(self, model_inputs, **params)
    params = {name: value for name, value in params.items() if name not in ("return_segments", "return_language")}
    outputs, captured = _PROMPTS.run(stock, self, model_inputs, params)
    if captured:  # Any later captures come from an assistant model.
        known, prompts = captured[0]
        languages = [next((token for token in prompt if token in known), None) for prompt in prompts]
        outputs[_LANGUAGE] = languages * (chunk_count(outputs) // len(languages))
    return outputs


def retrieve_init_tokens(stock: Stock, self: Any, /, **call: Any) -> Any:
    prompts = stock(self, **call)
    if _PROMPTS.is_active():
        rows = prompts.tolist() if hasattr(prompts, "tolist") else [prompts]  # On 4.40, all rows share one.
        _PROMPTS.record((set(getattr(call["generation_config"], "lang_to_id", {}).values()), rows))
    return prompts


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, **params: Any) -> Any:
    languages = [pop_field(output, _LANGUAGE) for output in model_outputs]
    with_language = [
        _with_language_token(language, output) for language, output in zip(languages, model_outputs, strict=True)
    ]
    if len(set(languages) - {None}) < 2 or params.get("return_timestamps"):
        return stock(self, with_language, **params)
    # Stock starts a new chunk when the language changes, and then repeats the overlap in the text. So the text comes
    # from a second call, without the language tokens.
    return {**stock(self, with_language, **params), "text": stock(self, model_outputs, **params)["text"]}


def _with_language_token(language: int | None, output: dict[str, Any]) -> dict[str, Any]:
    if language is None or language in output["tokens"]:
        return dict(output)  # Stock pops keys from it.
    with_language = {**output, "tokens": pad(output["tokens"], (1, 0), value=language)}
    if "token_timestamps" in output:
        with_language["token_timestamps"] = [pad(output["token_timestamps"][0], (1, 0))]
    return with_language

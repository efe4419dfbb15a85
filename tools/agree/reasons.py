"""Why a release's patched answer may differ from the newest one's. docs/support.md prints this list."""

from collections.abc import Callable
from typing import NamedTuple

from tools.environments import numbers


class Reason(NamedTuple):
    first: str
    last: str
    applies_to: Callable[[dict], bool]
    text: str

    def covers(self, release, program):
        return numbers(self.first)[:2] <= numbers(release)[:2] <= numbers(self.last)[:2] and self.applies_to(program)


def _on(*models):
    return lambda program: program["model"].split()[0] in models


def _has_beams(program):
    return "num_beams" in program.get("options", {})


def _gives_only_new_tokens(program):
    return (program.get("cache") or {}).get("given", "whole") != "whole"


def _has_drafts(program):
    return bool(program["options"].keys() & {"assistant_model", "prompt_lookup_num_tokens"})


def _has_drafts_beside_new_tokens(program):
    return _gives_only_new_tokens(program) and _has_drafts(program)


def _has_drafts_beside_a_soft_prompt(program):
    return program.get("adapter") == "soft prompt" and _has_drafts(program)


def _batch_on(*models):
    return lambda program: _on(*models)(program) and len(program["rows"]) > 1


def _has_embeddings_on_gemma_2(program):
    return _on("gemma2")(program) and program["form"] != "ids"


def _has_its_own_config_on_gemma_2(program):
    return _on("gemma2")(program) and program["source"] == "config"


def _has_padding_on_llama_4(program):
    if not _on("llama4_text")(program):
        return False
    return len(set(map(len, program["rows"]))) > 1 or any(0 in row for row in program["options"].get("negative", ()))


def _has_chunks_on_an_encoder_decoder(program):
    return _on("bart", "t5")(program) and "prefill_chunk_size" in program["options"]


def _gives_one_id_after_one_cached_token(program):
    return (program.get("cache") or {}).get("given") == "new" and max(map(len, program["rows"])) == 2


def _has_a_mamba_cache_of_unknown_length(program):
    filled_by = _on("mamba", "mamba2", "falcon_mamba")(program) and (program["cache"] or {}).get("filled_by")
    return bool(filled_by) and (filled_by == "forward" or program["form"] != "ids")


REASONS = (
    Reason(
        "4.40", "4.49", _has_beams, "Both are right: the old beam scorer decides in another way when to stop searching."
    ),
    Reason(
        "4.40", "5.2", _gives_only_new_tokens, "A missing feature: beside a cache, the ids must be the whole prompt."
    ),
    Reason("5.3", "5.17", _has_drafts_beside_new_tokens, "A missing feature: drafts need the whole prompt."),
    Reason(
        "5.13",
        "5.13",
        _has_drafts_beside_a_soft_prompt,
        "A known fault with no patch: beside a soft prompt, PEFT feeds only the last token of a draft.",
    ),
    Reason(
        "4.40",
        "5.24",
        _has_a_mamba_cache_of_unknown_length,
        "A known fault with no patch: a pure Mamba reads the cached tokens again, if `forward` filled its cache or the "
        "prompt is embeddings.",
    ),
    Reason(
        "5.1",
        "5.2",
        _has_chunks_on_an_encoder_decoder,
        "A known fault with no patch: with `prefill_chunk_size`, an encoder-decoder skips a position.",
    ),
    Reason(
        "5.3",
        "5.17",
        _gives_one_id_after_one_cached_token,
        "A known fault with no patch: after one cached token, one id with a mask of one is taken for that token.",
    ),
    Reason("4.40", "4.41", _on("mistral"), "One model's arithmetic: Mistral's window is one token wider."),
    Reason("4.42", "4.42", _batch_on("gemma2"), "Not covered: past its window, Gemma 2 masks a padded row wrongly."),
    Reason(
        "4.42",
        "4.43",
        _has_its_own_config_on_gemma_2,
        "One model's fault: with a `GenerationConfig` of your own, Gemma 2 gets no cache and a wrong mask.",
    ),
    Reason("4.42", "4.44", _has_embeddings_on_gemma_2, "One model's fault: Gemma 2 misreads `inputs_embeds`."),
    Reason("4.45", "4.54", _on("mllama"), "One model's arithmetic: Mllama takes other layers of its vision encoder."),
    Reason("4.47", "4.47", _batch_on("llava"), "One model's fault: LLaVA loses a row's padding after the first token."),
    Reason("4.49", "5.14", _on("zamba2"), "One model's fault: Zamba2 decodes wrongly from its cache."),
    Reason("4.53", "4.55", _has_padding_on_llama_4, "One model's fault: Llama 4's attention chunks count padding."),
    Reason("5.0", "5.14", _on("bamba"), "One model's arithmetic: Bamba rotates the whole of each head, and not half."),
    Reason(
        "5.3", "5.4", _on("qwen2.5-vl"), "One model's arithmetic: Qwen2.5-VL gives a picture another position in time."
    ),
    Reason(
        "5.4", "5.14", _on("nemotron_h"), "One model's fault: Nemotron-H's scores depend on later tokens of a pass."
    ),
    Reason(
        "5.15", "5.16", _on("recurrent_gemma"), "One model's arithmetic: RecurrentGemma rotates the whole of each head."
    ),
)

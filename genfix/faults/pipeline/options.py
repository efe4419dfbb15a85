"""Finds the value of a generation option that a pipeline's call of generate() will go by."""

from collections.abc import Callable
from typing import Any

from genfix.faults.generation.chosen_values import chosen_defaults, is_default
from genfix.faults.installed import is_before, precedes

_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def generation_option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    """The value from the call, else from the constructor, the config or the model. None is unset."""
    if "generation_config" not in options:  # Newer releases keep the constructor's options apart.
        standing = vars(pipeline).get("_generate_kwargs", {})
        options = {"generation_config": vars(pipeline).get("generation_config"), **standing, **options}
    if name in options:
        return options[name]
    config, models_config = options["generation_config"], getattr(pipeline.model, "generation_config", None)
    value = getattr(config, name, None)
    if config is None or (is_default(name, value) and _yields_to_the_model(config, models_config, name, options)):
        value = getattr(models_config, name, None)
    return vars(pipeline).get("_generation_defaults", {}).get(name) if value is None else value


def truthy_option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    """The option if it is true. Where nothing sets it, as in most calls, this is much the quicker."""
    own = vars(pipeline)
    config = options.get("generation_config") or own.get("generation_config")
    standing = own.get("_generate_kwargs") or {}
    holders = (config, standing.get("generation_config"), getattr(own.get("model"), "generation_config", None))
    if options.get(name) or standing.get(name) or any(getattr(holder, name, None) for holder in holders):
        return generation_option(pipeline, options, name)
    return None


def uses_the_old_beam_scorer(model: Any, option: Callable[[str], Any]) -> bool:
    """It ends a beam only at EOS. Group and constrained beam search kept it when the plain search was rewritten."""
    return (option("num_beams") or 1) > 1 and bool(
        not hasattr(model, "_update_finished_beams")
        or (option("num_beam_groups") or 1) > 1
        or option("force_words_ids")
        or option("constraints")
    )


def _yields_to_the_model(config: Any, models_config: Any, name: str, options: dict[str, Any]) -> bool:
    if not is_before("4.42" if name in _TOKEN_IDS else "5.0"):
        return True
    takes_defaults = options.get("use_model_defaults")
    if takes_defaults is None:
        takes_defaults = not is_before("4.50") and not precedes(
            getattr(models_config, "transformers_version", "0"), "4.50"
        )
    return takes_defaults and name not in chosen_defaults(config, models_config)

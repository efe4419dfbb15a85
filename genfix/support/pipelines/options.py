"""Finds the value that generate() will use for an option in a pipeline's call."""

import copy
from typing import Any

from genfix.support.generation_config import explicit_defaults, is_default
from genfix.support.pipelines.params import is_kind
from genfix.support.pipelines.targets import IMAGE_TEXT
from genfix.support.versions import is_before, precedes

_TOKEN_IDS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")


def generation_option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    """The value from the call, else from the constructor, the pipeline's config or the model's. None means unset."""
    if "generation_config" not in options:  # Newer releases keep the constructor's options apart.
        init_params = vars(pipeline).get("_generate_kwargs", {})
        options = {"generation_config": _config_passed_by(pipeline), **init_params, **options}
    if name in options:
        return options[name]
    config, models_config = options["generation_config"], getattr(pipeline.model, "generation_config", None)
    value = getattr(config, name, None)
    if config is None or (is_default(name, value) and _model_config_wins(config, models_config, name, options)):
        value = getattr(models_config, name, None)
    return vars(pipeline).get("_generation_defaults", {}).get(name) if value is None else value


def truthy_option(pipeline: Any, options: dict[str, Any], name: str) -> Any:
    """As `generation_option`, but None if no source has a true value. That common case is much quicker."""
    own = vars(pipeline)
    config = options.get("generation_config") or own.get("generation_config")
    init_params = own.get("_generate_kwargs") or {}
    holders = (config, init_params.get("generation_config"), getattr(own.get("model"), "generation_config", None))
    if options.get(name) or init_params.get(name) or any(getattr(holder, name, None) for holder in holders):
        return generation_option(pipeline, options, name)
    return None


def copy_of_the_pipelines_config(pipeline: Any) -> Any:
    """For a patch to pass as `generation_config`. Other patches can tell it from one that the caller passed."""
    config = copy.copy(pipeline.generation_config)
    config._is_the_pipelines = True
    return config


def pipelines_config_in_use(pipeline: Any, options: dict[str, Any]) -> Any:
    """The pipeline's config or a patch's copy of it, or None if the caller has passed another."""
    if "generation_config" not in options:
        return vars(pipeline).get("generation_config")
    return options["generation_config"] if hasattr(options["generation_config"], "_is_the_pipelines") else None


def _config_passed_by(pipeline: Any) -> Any:
    """Before 4.54, the image-text pipeline has a generation config, but does not pass it to generate()."""
    return None if is_kind(pipeline, IMAGE_TEXT) and is_before("4.54") else vars(pipeline).get("generation_config")


def _model_config_wins(config: Any, models_config: Any, name: str, options: dict[str, Any]) -> bool:
    if not is_before("4.42" if name in _TOKEN_IDS else "5.0"):
        return True
    takes_defaults = options.get("use_model_defaults")
    if takes_defaults is None:
        takes_defaults = not is_before("4.50") and not precedes(
            getattr(models_config, "transformers_version", "0"), "4.50"
        )
    return takes_defaults and name not in explicit_defaults(config, models_config)

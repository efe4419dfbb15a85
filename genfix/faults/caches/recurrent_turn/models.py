"""What each model with recurrent or convolution layers gets wrong. Its arithmetic differs, so only a run shows that."""

from typing import Any

from torch.nn import Conv1d

from genfix.faults.installed import is_before
from genfix.faults.model_state import text_config_of

# From which release a filled cache takes several tokens rightly. tests/faults/caches checks each.
_REMEMBERS_FROM = {
    **dict.fromkeys(("qwen3_next", "qwen3_5_text", "qwen3_5_moe_text", "olmo_hybrid"), "5.7"),
    **dict.fromkeys(("bamba", "falcon_h1", "granitemoehybrid", "mamba2"), "5.13"),
    **dict.fromkeys(("zamba2", "nemotron_h", "lfm2", "lfm2_moe"), "5.15"),
    **dict.fromkeys(("jamba", "zamba", "mamba", "falcon_mamba", "recurrent_gemma"), None),
}


def is_recurrent(model: Any) -> bool:
    return _kind(model) in _REMEMBERS_FROM


def forgets(model: Any) -> bool:
    """Whether it starts from an empty state when several tokens come at once."""
    return is_of_a_type_that_forgets(model) and _has_a_recurrent_layer(model)


def is_of_a_type_that_forgets(model: Any) -> bool:
    return is_recurrent(model) and ((release := _REMEMBERS_FROM[_kind(model)]) is None or is_before(release))


def keeps_rejected_drafts(model: Any, *, is_plain_call: bool) -> bool:
    """Stock refused drafts for stateful models until shortly before it could take them back.

    A model with attention alone takes drafts back in a plain call: one with ids, and a cache of attention layers.
    """
    if is_recurrent(model) and is_plain_call and not _has_a_recurrent_layer(model):
        return False
    has_a_state = is_recurrent(model) or getattr(model, "_is_stateful", False)
    is_too_early = has_a_state and is_before("5.26") and not _kind(model).startswith("lfm2")
    return is_of_a_type_that_forgets(model) or bool(is_too_early)


def _has_a_recurrent_layer(model: Any) -> bool:
    """Each has a convolution over the tokens. A dense Granite, which is of a hybrid's type, has none."""
    return any(isinstance(part, Conv1d) for part in model.modules())


def _kind(model: Any) -> str:
    return str(text_config_of(model).model_type)

"""Finds a call's cache, and reads what kind it is and what it holds."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from genfix.support.cache.keys import CACHE_KEYS
from genfix.support.targets import CACHES
from genfix.support.versions import computes_cache_position, dynamic_cache_takes_a_config, is_before

DYNAMIC_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer", "DummyLayer")  # The last holds nothing.
_ATTENTION_LAYERS = (*DYNAMIC_LAYERS, "StaticLayer", "StaticSlidingWindowLayer", "SlidingWindowLayer")
_ATTENTION_CACHES = ("DynamicCache", "StaticCache", "HybridCache", "SlidingWindowCache")


def cache_in(arguments: Mapping[str, Any], *, any_name: bool = False) -> Any:
    """The cache among a call's arguments or outputs, or None. With `any_name`, also a Mamba's `cache_params`."""
    if any_name:
        return arguments.get(cache_key_in(arguments))
    return next((arguments[key] for key in CACHE_KEYS if arguments.get(key) is not None), None)


def cache_key_in(arguments: Mapping[str, Any]) -> str:
    return next((key for key in (*CACHE_KEYS, "cache_params") if arguments.get(key) is not None), "")


def empty_dynamic_cache(model: Any) -> Any:
    from transformers import DynamicCache

    if not dynamic_cache_takes_a_config():
        return DynamicCache()
    return DynamicCache(config=model.config.get_text_config(decoder=True))


def layer_tensors(cache: Any, name: str) -> list[Any]:
    """Each layer's "keys" or "values", and None for a layer that holds none."""
    # On 4.54 and 4.55, a hybrid's cache has lists of its own, beside one unused layer.
    has_own_lists = "key_cache" in getattr(cache, "__dict__", ()) and is_before("4.56")
    layers = None if has_own_lists else getattr(cache, "layers", None)
    found: Any = (
        [getattr(layer, name, None) for layer in layers] if layers else getattr(cache, f"{name[:-1]}_cache", ())
    )
    return [tensor if getattr(tensor, "ndim", 0) == 4 and tensor.numel() else None for tensor in found]


def has_dropped_tokens(cache: Any, cached: int) -> bool:
    """A sliding layer cannot get a dropped token back, though a crop would move it into the window."""
    return any(keys is not None and keys.shape[-2] != cached for keys in layer_tensors(cache, "keys"))


def cache_batch_size(cache: Any) -> int | None:
    return next((len(keys) for keys in layer_tensors(cache, "keys") if keys is not None), None)


def chunked_prefill_overwrites(model: Any, cache: Any) -> bool:
    """Up to 5.3, chunked prefill writes a static cache from position 0, whatever it holds."""
    return computes_cache_position(model) and not is_dynamic(cache)


def is_dynamic(cache: Any, *, or_a_subclass: bool = False) -> bool:
    """Whether it is transformers' own DynamicCache, with keys and values and no other state."""
    return is_cache_of(cache, ("DynamicCache",), DYNAMIC_LAYERS, or_a_subclass=or_a_subclass)


def is_static(cache: Any) -> bool:
    """Whether it is a StaticCache, of any layers. A subclass counts too."""
    return any(kind.__module__ == CACHES and kind.__name__ == "StaticCache" for kind in type(cache).__mro__)


def stock_class_of(cache: Any) -> type:
    """The cache's class, or for a subclass of the user's, the class of transformers or of a model that it extends."""
    return next((kind for kind in type(cache).__mro__ if kind.__module__.startswith("transformers")), type(cache))


def is_a_users_subclass(cache: Any) -> bool:
    return stock_class_of(cache) is not type(cache)


def holds_only_attention(cache: Any) -> bool:
    """Whether it is a dynamic or static cache of transformers, with no recurrent state."""
    return is_cache_of(cache, _ATTENTION_CACHES, _ATTENTION_LAYERS)


def is_cache_of(
    cache: Any, kinds: tuple[str, ...], layer_kinds: tuple[str, ...], *, or_a_subclass: bool = False
) -> bool:
    """A subclass may keep more than its layers, so it must not count where a patch would cut or repeat the cache."""
    kind = stock_class_of(cache) if or_a_subclass else type(cache)
    is_known = kind.__module__ == CACHES and kind.__name__ in kinds
    return is_known and all(type(layer).__name__ in layer_kinds for layer in getattr(cache, "layers", ()))


def has_foreign_layers(cache: Any) -> bool:
    """Whether a layer's class is a model's own or the user's. Nobody can tell what such a layer keeps."""
    return any(type(layer).__module__ != CACHES for layer in getattr(cache, "layers", ()))


def counted_length(cache: Any) -> int | None:
    """The number of cached tokens, or None for a cache that does not count them, as a pure Mamba's."""
    with suppress(AttributeError, ValueError):
        return int(cache.get_seq_length() or 0)
    return None


def cached_length(cache: Any) -> int:
    """The number of cached tokens. It is 0 for no cache, and for one that does not count them."""
    return 0 if cache is None else counted_length(cache) or 0


def legacy_cached_length(cache: Any) -> int:
    """As `cached_length`, and also for the tuple or list of keys and values that older models take."""
    if not isinstance(cache, tuple | list):
        return cached_length(cache)
    first = cache[0] if cache else None
    # GPTBigCode and CTRL have one tensor for each layer. Bloom's keys have their length last, and the values never do.
    values: Any = first[1] if isinstance(first, tuple | list) and len(first) > 1 else first
    return int(values.shape[-2]) if getattr(values, "ndim", 0) in (3, 4, 5) else 0


def is_passed_but_switched_off(cache: Any, use_cache: bool | None) -> bool:
    """With `use_cache=False`, each step reads the whole text, and still adds it to a cache that the caller gave."""
    return use_cache is False and cache is not None


def is_quantized(cache: Any) -> bool:
    """There is a class for each backend. From 4.56, it is that of the layers."""
    return all(hasattr(part, "_quantize") for part in getattr(cache, "layers", None) or [cache])


def tokens_in_a_hybrid_cache(cache: Any) -> int:
    """Its own count is that of its first layer, and so ends at the window. A layer without one has all the tokens."""
    keys = max((keys for keys in layer_tensors(cache, "keys") if keys is not None), key=lambda keys: keys.shape[2])
    filled = keys[0, 0].any(dim=-1).nonzero()
    return int(filled.max()) + 1 if len(filled) else 0


def is_miscounted(cache: Any, prompt_length: int) -> bool:
    """Whether a `HybridCache`'s own count, which ends at the window, leaves one new token, though it holds more."""
    is_hybrid = type(cache).__name__ == "HybridCache"
    return is_hybrid and cache.get_seq_length() == prompt_length - 1 < tokens_in_a_hybrid_cache(cache)


def may_precede_the_ids(cache: Any, id_count: int) -> bool:
    """Whether a `HybridCache` holds as many tokens or more. The ids may then be a new turn, which no probe can tell."""
    is_filled = type(cache).__name__ == "HybridCache" and cache_batch_size(cache) is not None
    return is_filled and tokens_in_a_hybrid_cache(cache) >= id_count


def sliding_flags(cache: Any) -> list[bool]:
    """Whether each layer of a `HybridCache` or `SlidingWindowCache` slides."""
    flags: Any = getattr(cache, "is_sliding_list", getattr(cache, "is_sliding", None))
    return [True] * len(cache.key_cache) if isinstance(flags, bool | None) else list(map(bool, flags))

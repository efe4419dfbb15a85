"""The ways in which processors lay out pictures, videos and sounds.

A layout's function takes the model's config and each row's pictures, as pairs of a seed and whether it is large.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

_SIDE, _FRAMES = 8, 2


class Layout(NamedTuple):
    modality: str
    names: tuple[str, ...]
    build: Callable

    def tensors(self, config, rows):
        return dict(zip(self.names, self.build(config, rows), strict=True))

    def tokens(self, config, count):
        token = next(
            getattr(config, n) for end in ("id", "index") if hasattr(config, n := f"{self.modality}_token_{end}")
        )
        if "grid" not in self.names[-1]:
            return [token] * count
        is_by_frame = self.modality == "video" and hasattr(config, "video_start_token_id")
        return [58, 62, *[config.image_token_id] * count, 63, 57] if is_by_frame else [62, *[token] * count, 63]


def _noise(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(-seed))


def _every(rows):
    return [picture for row in rows for picture in row]


def _padded(tensors):
    whole = tensors[0].new_zeros(len(tensors), *map(max, zip(*(tensor.shape for tensor in tensors), strict=True)))
    for place, tensor in zip(whole, tensors, strict=True):
        place[tuple(map(slice, tensor.shape))] = tensor
    return whole


def _tiles(seed, is_large):
    return _noise(seed, 3 if is_large else 1, 3, _SIDE, _SIDE)


def _stacked(_, rows):
    """LLaVA's pictures, and InternVL's tiles."""
    return [torch.cat([_tiles(*picture) for picture in _every(rows)])]


def _by_row(_, rows):
    """Idefics 3 pads each row's tiles with black ones."""
    tiles = [torch.cat([torch.zeros(0, 3, _SIDE, _SIDE), *(_tiles(*picture) for picture in row)]) for row in rows]
    return _padded(tiles), _padded([torch.ones(len(row), _SIDE, _SIDE, dtype=torch.long) for row in tiles])


def _any_resolution(config, rows):
    """LLaVA-NeXT pads each picture's tiles, and gives its original size."""
    assert hasattr(config, "image_grid_pinpoints")
    pixels = [_noise(seed, 5 if is_large else 3, 3, _SIDE, _SIDE) for seed, is_large in _every(rows)]
    return _padded(pixels), torch.tensor([[16 if is_large else 8, 16] for _, is_large in _every(rows)])


def _own_sizes(config, rows):
    """Pixtral pads each picture to the largest."""
    assert config.vision_config.model_type == "pixtral"
    pixels = [_noise(seed, 3, 16 if is_large else 8, 16) for seed, is_large in _every(rows)]
    return _padded(pixels), torch.tensor([picture.shape[1:] for picture in pixels])


def _patch_grid(frames, *, is_flat=True):
    """Qwen-VL joins the patches of all pictures, and gives each one's grid."""

    def build(config, rows):
        tower = config.vision_config
        shape = [3 * getattr(tower, "temporal_patch_size", 1) * 16] if is_flat else [3, 4, 4]
        grids = torch.tensor([[frames, 4, 8] if is_large else [frames, 4, 4] for _, is_large in _every(rows)])
        patches = (_noise(seed, int(grid.prod()), *shape) for (seed, _), grid in zip(_every(rows), grids, strict=True))
        return torch.cat(list(patches)), grids

    return build


def _padded_patches(_, rows):
    """LFM2-VL pads each picture's patches."""
    shapes = torch.tensor([[4, 4] if is_large else [2, 4] for _, is_large in _every(rows)])
    mask = (torch.arange(16) < shapes.prod(1, keepdim=True)).int()
    return torch.stack([_noise(seed, 16, 48) for seed, _ in _every(rows)]) * mask[..., None], mask, shapes


def _placed_patches(_, rows):
    """Gemma 4 pads each picture's patches, and gives the place of each."""
    places = torch.cartesian_prod(torch.arange(4), torch.arange(4)).flip(1)
    positions = [places if is_large else places.masked_fill(places[:, 1:] > 1, -1) for _, is_large in _every(rows)]
    return torch.stack([_noise(seed, 16, 48) for seed, _ in _every(rows)]), torch.stack(positions)


def _windows(_, rows):
    """Granite Speech has time first, and a mask over the features that it makes."""
    lengths = torch.tensor([[2 if is_large else 1] for _, is_large in _every(rows)])
    return torch.stack([_noise(seed, 16, 8) for seed, _ in _every(rows)]), torch.arange(2) < lengths


def _frames(_, rows):
    return [torch.stack([_noise(seed, _FRAMES, 3, _SIDE, _SIDE) for seed, _ in _every(rows)])]


def _spectra(frames, *, has_a_mask=True):
    def build(_, rows):
        features = torch.stack([_noise(seed, 8, frames) for seed, _ in _every(rows)])
        lengths = torch.tensor([[frames if is_large else frames // 2] for _, is_large in _every(rows)])
        return [features, (torch.arange(frames) < lengths).long()][: 1 + has_a_mask]

    return build


LAYOUTS = (
    Layout("image", ("pixel_values", "image_grid_thw"), _patch_grid(1)),
    Layout("image", ("pixel_values", "image_grid_thw"), _patch_grid(1, is_flat=False)),
    Layout("image", ("pixel_values", "pixel_attention_mask", "spatial_shapes"), _padded_patches),
    Layout("image", ("pixel_values", "pixel_attention_mask"), _by_row),
    Layout("image", ("pixel_values", "image_sizes"), _any_resolution),
    Layout("image", ("pixel_values", "image_sizes"), _own_sizes),
    Layout("image", ("pixel_values", "image_position_ids"), _placed_patches),
    Layout("image", ("pixel_values_images",), _stacked),
    Layout("image", ("pixel_values",), _stacked),
    Layout("video", ("pixel_values_videos", "video_grid_thw"), _patch_grid(1)),
    Layout("video", ("pixel_values_videos",), _frames),
    Layout("audio", ("input_features", "feature_attention_mask"), _spectra(16)),
    Layout("audio", ("input_features", "input_features_mask"), _spectra(16)),
    Layout("audio", ("input_features", "input_features_mask"), _windows),
    Layout("audio", ("input_features",), _spectra(16, has_a_mask=False)),
)

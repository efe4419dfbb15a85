"""The search's toy inputs have the layout that each architecture's real image processor gives."""

import pytest
import torch
import transformers
from PIL import Image
from transformers.models.auto import image_processing_auto

from tools.search.models.media_architectures import SHRUNK, is_runnable


def layout(tensors):
    """Each tensor's number of axes, and whether it has an entry for each row or each picture."""
    return {name: (value.dim(), {2: "row", 3: "picture"}.get(len(value), "part")) for name, value in tensors.items()}


def real_processor(model_type):
    names = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES.get(model_type.removesuffix("_video")) or ()
    for name in filter(None, names.values() if isinstance(names, dict) else names):
        try:
            return getattr(transformers, name)()
        except (AttributeError, ImportError):  # It needs torchvision.
            continue
    return None


@pytest.mark.parametrize("name", SHRUNK)
def test_a_batch_with_two_pictures_and_one(name):
    if not is_runnable(name) or "pixel_values" not in (toy := SHRUNK[name].tensors_of([[-1, -2], [-5]])):
        pytest.skip("it does not shrink to a toy that takes pictures")
    if (processor := real_processor(SHRUNK[name].model_type)) is None:
        pytest.skip("it has no image processor that works without torchvision")
    pictures = [Image.new("RGB", (224, 224), colour) for colour in ("red", "green", "blue")]
    real = processor([pictures[:2], pictures[2:]], return_tensors="pt")
    real = {key: torch.as_tensor(real[key]) for key in toy}
    assert layout(real) == layout(toy)

import contextlib

import torch
import transformers

from genfix import toys
from tests.support import (
    SCORED,
    assert_stands_aside,
    close,
    mends,
    only_where_needed,
    since,
)

PATCH = "watermark-dict"
pytestmark = since("4.41.0")


def scores(watermark):
    model = toys.random_model()
    output = model.generate(**toys.batch(model, [5, 6]), watermarking_config=watermark, max_new_tokens=3, **SCORED)
    return torch.stack(output.scores)


def test_near_miss_a_config():
    assert_stands_aside(lambda: scores(transformers.WatermarkingConfig()), PATCH)


@mends(PATCH)
def test_a_dict_gives_the_scores_of_its_config():
    values = {"bias": 4.0, "greenlist_ratio": 0.5}
    close(scores(values), scores(transformers.WatermarkingConfig(**values)))


@only_where_needed(PATCH)
def test_near_miss_a_dict_for_synthid_is_not_made_the_other_watermarks_config():
    def update():
        config = transformers.GenerationConfig()
        with contextlib.suppress(AttributeError):  # Stock cannot validate a dict.
            config.update(watermarking_config={"ngram_len": 3, "keys": [1]})
        return config.watermarking_config

    assert_stands_aside(update, PATCH)

"""`watermarking_config` is documented as a config or a dict, but a dict raises as an argument of `generate()`. Patched,
it is the same as in a `GenerationConfig`.

Symptom: `watermarking_config` as a dict raises `'dict' object has no attribute`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CONFIG

PATCH = Patch(
    __name__,
    "generate() takes watermarking_config as a dict.",
    Releases("4.57.0", "5.16.0"),
    (Target(CONFIG, "GenerationConfig.update", "update"),),
    effect="crashes",
    added_in="0.2.1",
    example=Example(
        'generate("one", watermarking_config={"bias": 9.0})  # Is it the text of WatermarkingConfig(bias=9.0)?',
        release="4.57.6",
        stock="raises AttributeError: 'dict' object has no attribute 'validate'",
        right=True,
    ),
)

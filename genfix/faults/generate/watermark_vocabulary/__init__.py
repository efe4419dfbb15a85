"""`watermarking_config` raises on a model whose config has its `vocab_size` in a part, as LLaVA's and a captioner's do.
Patched, the size comes from the text model.

Symptom: A watermark raises `'LlavaConfig' object has no attribute 'vocab_size'`.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "A watermark works on a model that is made of several.",
    Releases("4.45.0", "4.52.0"),
    (Target(GENERATION, "GenerationMixin._get_logits_processor", "get_logits_processor", uses=("generation_config",)),),
    effect="crashes",
    added_in="0.2.1",
    upstream=(37937,),
    example=Example(
        "captioner.generate(picture, watermarking_config=WatermarkingConfig(bias=2))  # What a green token gains.",
        release="4.49.0",
        stock="raises AttributeError: 'VisionEncoderDecoderConfig' object has no attribute 'vocab_si",
        right=2.0,
    ),
)

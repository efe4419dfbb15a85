"""On 5.17.0, the text-to-audio pipeline raises a `TypeError` about `dtype` for every model that has a tokenizer and no
processor, such as VITS and MusicGen. Patched, it speaks.

Symptom: `BatchEncoding.to() got an unexpected keyword argument 'dtype'`.
"""

from genfix.support.record import Example, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "The text-to-audio pipeline takes a tokenizer on 5.17.0.",
    Releases("5.17.0", "5.18.0"),
    (Target("transformers.tokenization_utils_base", "BatchEncoding.to", "batch_encoding_to"),),
    effect="crashes",
    added_in="0.2.0",
    companions=("pipeline-audio-padding", "pipeline-constructor-options"),
    upstream=(48505, 48683, 48732),
    example=Example(
        'sorted(pipeline("text-to-audio", vits)("yes"))',
        release="5.17.0",
        stock="raises TypeError: BatchEncoding.to() got an unexpected keyword argument 'dtype'",
        right=["audio", "sampling_rate"],
    ),
)

"""When `no_speech_threshold` skips a whole clip, `generate()` returns floats for tokens, and the pipeline raises.
Patched, the tokens are integers, and that clip's text is empty.

Symptom: A silent clip raises with `no_speech_threshold`.
"""

from genfix.support.pipelines.targets import SPEECH, in_speech_pipeline, model_attribute_on
from genfix.support.record import Example, Patch, Releases
from genfix.support.targets import PAD_TO_MAX_LENGTH

PATCH = Patch(
    __name__,
    "A clip that is skipped as silence has an empty text.",
    Releases("4.40.0"),
    (PAD_TO_MAX_LENGTH, *in_speech_pipeline("_forward"), *model_attribute_on(SPEECH)),
    effect="fields",
    added_in="0.2.0",
    companions=("asr-long-times", "whisper-fallback-rows"),
    upstream=(34663,),
    keywords=("torch.cat(): expected a non-empty list of Tensors",),
    example=Example(
        "whisper.generate([silence, speech], no_speech_threshold=0.5, logprob_threshold=-0.2, temperature=0.0).dtype",
        release="4.57.6",
        stock="torch.float32",
        right="torch.int64",
    ),
)

"""`return_dict_in_generate=True`, from the call or the checkpoint, makes the pipeline raise. Patched, it returns the
text, and no other field, as stock does from 5.7. On 4.43.0 to 4.43.2, `logprob_threshold` has the same fault.

Symptom: `return_dict_in_generate` crashes a transcription.
"""

from genfix.support.pipelines.targets import SPEECH, in_speech_pipeline, model_attribute_on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "return_dict_in_generate does not break a transcript.",
    Releases("4.40.0", "5.7.0"),
    (*in_speech_pipeline("_forward"), *model_attribute_on(SPEECH)),
    effect="crashes",
    added_in="0.2.0",
    companions=("asr-candidate-rows", "asr-long-times"),
    upstream=(22164, 32178, 42227),
    example=Example(
        'asr(audio, generate_kwargs={"return_dict_in_generate": True})',
        release="4.57.6",
        stock="raises AttributeError: 'ModelOutput' object has no attribute 'dtype'",
        right=" the",
    ),
)

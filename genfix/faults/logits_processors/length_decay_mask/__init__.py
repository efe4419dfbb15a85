"""`exponential_decay_length_penalty` turns an EOS that `min_new_tokens` or `min_length` masked into NaN (to 5.18),
lifts a mask that `remove_invalid_values` made finite, and overflows. Patched, a masked EOS stays masked. The boosted
score stops at 6,400 in fp16 and at 1/65,536 of the maximum in other dtypes, which leaves room for a temperature
of 0.1 after it. Scores below that ceiling keep their bits.

Symptom: `exponential_decay_length_penalty` gives NaN, or ends before the minimum length.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ASSISTED_DECODING_OBSERVER, GENERATION, PROCESSORS

PATCH = Patch(
    __name__,
    "exponential_decay_length_penalty leaves a masked EOS masked and never overflows.",
    Releases("4.40.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "get_logits_processor",
            uses=("generation_config", "input_ids_seq_length"),
            only_observes=True,
        ),
        Target(
            GENERATION,
            "GenerationMixin._get_candidate_generator",
            "get_candidate_generator",
            uses=("generation_config", "input_ids", "model_kwargs"),
            only_observes=True,
        ),
        ASSISTED_DECODING_OBSERVER,
        Target(PROCESSORS, "ExponentialDecayLengthPenalty.__call__", "boost_eos"),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("beam-sample-order", "recurrent-beams", "renormalize-mask"),
    keywords=("probability tensor contains either `inf`, `nan` or element < 0", "Numerical result out of range"),
    example=Example(
        "# How many words come before EOS?\n"
        'generate("very", min_new_tokens=5, exponential_decay_length_penalty=(0, 1.5))',
        release="4.57.6",
        stock=1,
        right=5,
    ),
)

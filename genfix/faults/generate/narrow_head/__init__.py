"""Where the head has fewer tokens than the embeddings, as in Llama 3.2 Vision, the repetition penalties and n-gram bans
raise on a prompt that has one of the extra tokens. Beam search raises if the head is narrower than `vocab_size` (4.50
to 5.17). Patched, the extra tokens are just never written.

Symptom: `repetition_penalty` or beams raise on a model whose head is narrower than its vocabulary.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ASSISTED_DECODING_OBSERVER, GENERATION

PATCH = Patch(
    __name__,
    "Penalties and beams work where the head is narrower than the vocabulary.",
    Releases("4.40.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "get_logits_processor",
            uses=("encoder_input_ids", "logits_processor"),
        ),
        ASSISTED_DECODING_OBSERVER,
        Target(
            GENERATION,
            "GenerationMixin._beam_search",
            "beam_search",
            uses=("logits_processor",),
            releases=Releases("4.50.0", "5.18.0"),
        ),
    ),
    effect="crashes",
    added_in="0.2.1",
    upstream=(48846,),
    keywords=("index 128256 is out of bounds for dimension 1 with size 128256", "Mllama, lm_head"),
    example=Example(
        'generate("<picture> the sky", repetition_penalty=1.5)  # The head has no row for <picture>.',
        release="4.57.6",
        stock="raises RuntimeError: index 22 is out of bounds for dimension 1 with size 22",
        right="one two three </s>",
    ),
)

"""When sampling several sequences, `prefix_allowed_tokens_fn` gets the row's number as `batch_id`. Patched, it gets
the input's number, and it also works with `inputs_embeds`, which fails before 4.50.

If your function already divides `batch_id` by the number of samples, or keeps a state for each `batch_id`, skip this
patch. It cannot tell, and such a function fails in the same way on 5.24.

Symptom: `prefix_allowed_tokens_fn` gets a `batch_id` beyond the batch.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ASSISTED_DECODING_OBSERVER, GENERATION, PROCESSORS

PATCH = Patch(
    __name__,
    "prefix_allowed_tokens_fn gets the input's number as batch_id when sampling several sequences.",
    Releases("4.40.0", "5.24.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "get_logits_processor",
            uses=("generation_config", "input_ids_seq_length", "encoder_input_ids", "logits_processor"),
        ),
        ASSISTED_DECODING_OBSERVER,
        Target(PROCESSORS, "PrefixConstrainedLogitsProcessor.__call__", "constrain"),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("beam-dead-candidates", "embeds-one-token", "renormalize-mask"),
    upstream=(36489,),
    keywords=("constrained decoding",),
    example=Example(
        "# Which batch_id does each row's call get?\n"
        'generate(["yes", "no"], do_sample=True, num_return_sequences=3, prefix_allowed_tokens_fn=allowed)',
        release="4.57.6",
        stock=[0, 1, 2, 3, 4, 5],
        right=[0, 0, 0, 1, 1, 1],
    ),
)

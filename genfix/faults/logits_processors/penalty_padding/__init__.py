"""`repetition_penalty` (to 5.22), `encoder_repetition_penalty`, `no_repeat_ngram_size`,
`encoder_no_repeat_ngram_size`, `bad_words_ids` and `sequence_bias` read padding as text. With pad = EOS, a padded
row cannot stop, or stops at once. From 5.23, `repetition_penalty` also passes over the first new tokens of a padded
`inputs_embeds` prompt. Patched, the attention mask says what is padding. Processors that you pass in
`logits_processor` are left as they are.

Symptom: With a repetition penalty or an n-gram ban, a padded prompt never stops, or stops at once.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION, PROCESSORS

PATCH = Patch(
    __name__,
    "Penalties and bans do not count padding as text.",
    Releases("4.40.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._get_logits_processor",
            "get_logits_processor",
            uses=("generation_config", "input_ids_seq_length", "encoder_input_ids", "logits_processor", "model_kwargs"),
        ),
        Target(PROCESSORS, "RepetitionPenaltyLogitsProcessor.__call__", "penalize_repeats"),
        Target(PROCESSORS, "NoRepeatNGramLogitsProcessor.__call__", "ban_ngrams"),
        Target(PROCESSORS, "EncoderNoRepeatNGramLogitsProcessor.__call__", "match_prefixes"),
        Target(PROCESSORS, "SequenceBiasLogitsProcessor.__call__", "match_prefixes"),
    ),
    effect="outputs",
    added_in="0.1.0",
    keywords=(
        "a batch gives a different output than a single input; batched results differ; batch size changes the output",
        "left-padding",
    ),
    example=Example(
        'generate(["yes", "one two three"], repetition_penalty=1.3)[0]  # The pad token is EOS.',
        release="4.57.6",
        stock="maybe no",
        right="</s>",
    ),
)

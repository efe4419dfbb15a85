"""Prompt lookup and assistant models run past a stop string or your own criterion inside an accepted block. Prompt
lookup also passes `max_new_tokens` (to 5.13) and yields nothing after a prompt that ends in EOS (to 5.17). An
assistant model raises with `stop_strings` and, on some releases, with a minimum length or the `encoder_` penalties.
Patched, the sequences, scores, cache and stream end where plain decoding ends them. Drafts and random draws stay
as stock has them. With `max_time`, or a criterion that reads a flag and notes nothing, the last block stays.

Up to 5.17, stock also asks your criteria about each draft. Patched, they see only accepted tokens, so a flag that is
raised during the last pass can end the text one token sooner. With an assistant that samples or tunes its drafts,
a copy of the criterion is asked about the draft. One that uses more than plain values, small tensors and a tokenizer is
asked itself, and with sampling only once the whole draft is accepted. If that is seen to change it, it is not asked
inside a block, and the text ends with the block, as stock's does.

Stock's errors stand where the text would then be wrong: with a soft prompt, with `inputs_embeds` beside ids, with only
the new tokens beside a cache, and in a call whose pictures meet one of the [known faults](#known-faults-with-no-patch).
Some models fail in a second round of drafts. Beside your own criterion, that error gets a hint and is also a
`ValueError`. If you pass or get back a cache that cannot be rewound, such as Zaya's, the last block stays.

Symptom: Prompt lookup or an assistant runs past a stop string or `max_new_tokens`, or returns nothing.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CACHES, CANDIDATE_GENERATORS, GENERATION

PATCH = Patch(
    __name__,
    "Assisted decoding and prompt lookup stop where plain decoding stops.",
    Releases("4.40.0"),
    (
        Target(
            GENERATION,
            "GenerationMixin._assisted_decoding",
            "assisted_decoding",
            uses=("stopping_criteria", "synced_gpus", "streamer"),
        ),
        Target(
            GENERATION,
            "GenerationMixin._get_candidate_generator",
            "get_candidate_generator",
            uses=("generation_config", "input_ids", "model_kwargs"),
        ),
        Target(CANDIDATE_GENERATORS, "PromptLookupCandidateGenerator.get_candidates", "get_prompt_lookup_candidates"),
        Target(
            CANDIDATE_GENERATORS,
            "AssistedCandidateGenerator.__init__",
            "init_candidate_generator",
            uses=("generation_config", "logits_processor"),
            releases=Releases("4.57.0", "5.3.0"),
        ),
        Target(
            GENERATION,
            "_speculative_sampling",
            "speculative_sampling",
            uses=("candidate_input_ids", "candidate_length", "new_logits", "is_done_candidate"),
            releases=Releases("4.40.0", "5.18.0"),
        ),
        Target(CACHES, "Cache.crop", "crop_cache", releases=Releases("5.14.0")),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=(
        "draft-sampling",
        "guidance-rows",
        "recurrent-turn",
        "reused-cache",
        "sliding-window-drafts",
        "stop-strings-bytes",
        "stop-strings-short",
        "stop-strings-spare-ids",
    ),
    upstream=(46993, 47195, 48039, 48981),
    keywords=(
        "speculative decoding",
        "assistant_model prompt_lookup_num_tokens",
        "isin() received an invalid combination of arguments",
        "too many tokens",
    ),
    example=Example(
        'generate("one two STOP three four one", prompt_lookup_num_tokens=4, stop_strings=["STOP"], '
        "tokenizer=tokenizer)",
        release="4.57.6",
        stock="two STOP three four one two STOP three four",
        right="two STOP",
    ),
)

"""One record for each patch. Where patches share a target, the earlier one is the outer wrapper."""

from typing import NamedTuple

OLDEST_RELEASE = "4.40.0"
NEWEST_SERIES = "5.27"


class Releases(NamedTuple):
    first: str
    fixed_in: str | None = None

    def __str__(self) -> str:
        return f"{self.first} on" if self.fixed_in is None else f"from {self.first}, fixed in {self.fixed_in}"


class Gap(NamedTuple):
    """Releases that have the fault, and where genfix knowingly leaves it."""

    releases: Releases
    reason: str


class Target(NamedTuple):
    """A function, method or property of transformers, and the function of the patch's module that wraps it."""

    module: str
    path: str
    wrapper: str
    # Parameters that the wrapper reads from its `**call`.
    uses: tuple[str, ...] = ()
    # A wrapper that only takes notes goes in without waiting for the patch's other modules.
    only_observes: bool = False
    releases: Releases | None = None  # if not all those of the patch
    # Other attributes that the class must have. A development build may lack what its version promises.
    beside: tuple[str, ...] = ()
    adds: bool = False  # `wrapper` then names the attribute to add.


class Patch(NamedTuple):
    name: str
    subject: str
    summary: str
    releases: Releases
    targets: tuple[Target, ...]
    not_covered: Gap | None = None

    @property
    def module(self) -> str:
        return f"genfix.patches.{self.subject}.{self.name.replace('-', '_')}"


_CACHES = "transformers.cache_utils"
_CONFIG = "transformers.generation.configuration_utils"
_CRITERIA = "transformers.generation.stopping_criteria"
_DRAFTERS = "transformers.generation.candidate_generator"
_GENERATION = "transformers.generation.utils"
_ITERATORS = "transformers.pipelines.pt_utils"
_PIPELINE = "transformers.pipelines.base"
_PROCESSORS = "transformers.generation.logits_process"
_STREAMERS = "transformers.generation.streamers"
_TEXT_PIPELINE = "transformers.pipelines.text_generation"


def _mixin(method: str, wrapper: str, *uses: str) -> Target:
    return Target(_GENERATION, f"GenerationMixin.{method}", wrapper, uses)


def _text_pipeline(method: str, wrapper: str) -> Target:
    return Target(_TEXT_PIPELINE, f"TextGenerationPipeline.{method}", wrapper)


_FINISHED_BEAMS = _mixin(
    "_update_finished_beams",
    "update_finished_beams",
    "is_sent_finished",
    "next_token_hits_stopping_criteria",
    "topk_log_probs",
    "cur_len",
    "decoder_prompt_len",
    "length_penalty",
    "early_stopping",
)

_RECORDS = (
    Patch(
        "pipeline-unbatch",
        "pipeline",
        "Nested outputs of a batch are cut to each input's own rows.",
        Releases("4.40.0"),
        (
            Target(_ITERATORS, "PipelineIterator.__init__", "init_iterator", ("infer",)),
            Target(_ITERATORS, "PipelineIterator.loader_batch_item", "take_item"),
        ),
    ),
    Patch(
        "pipeline-metadata",
        "pipeline",
        "Each pipeline record carries its own candidate's scores and other fields.",
        Releases("4.40.0"),
        (
            _text_pipeline("_sanitize_parameters", "sanitize_parameters"),
            _text_pipeline("_forward", "forward"),
            _text_pipeline("postprocess", "postprocess"),
            Target(_TEXT_PIPELINE, "TextGenerationPipeline.model", "MODEL", adds=True),
        ),
    ),
    Patch(
        "encoder-penalty-rows",
        "processors",
        "encoder_repetition_penalty treats every beam and sample by its own source.",
        Releases("4.40.0", "5.19.0"),
        (
            _mixin("_get_logits_processor", "build_processors", "generation_config", "logits_processor"),
            Target(_PROCESSORS, "EncoderRepetitionPenaltyLogitsProcessor.__call__", "penalize"),
        ),
    ),
    Patch(
        "length-decay-mask",
        "processors",
        "exponential_decay_length_penalty leaves a masked EOS masked and never overflows.",
        Releases("4.40.0"),
        (Target(_PROCESSORS, "ExponentialDecayLengthPenalty.__call__", "boost_eos"),),
    ),
    Patch(
        "beam-done-mask",
        "beams",
        "An input that is done takes no new hypotheses while its batch-mates run on.",
        Releases("4.50.0", "4.54.0"),
        (
            _FINISHED_BEAMS,
            _mixin("_beam_search_has_unfinished_sequences", "has_unfinished_sequences", "is_sent_finished"),
        ),
    ),
    Patch(
        "penalty-padding",
        "processors",
        "Penalties and bans do not count padding as text.",
        Releases("4.40.0"),
        (
            _mixin(
                "_get_logits_processor",
                "build_processors",
                "generation_config",
                "input_ids_seq_length",
                "encoder_input_ids",
                "logits_processor",
                "model_kwargs",
            ),
            Target(_PROCESSORS, "RepetitionPenaltyLogitsProcessor.__call__", "penalize_repeats"),
            Target(_PROCESSORS, "NoRepeatNGramLogitsProcessor.__call__", "ban_ngrams"),
            Target(_PROCESSORS, "EncoderNoRepeatNGramLogitsProcessor.__call__", "match_prefixes"),
            Target(_PROCESSORS, "SequenceBiasLogitsProcessor.__call__", "match_prefixes"),
        ),
    ),
    Patch(
        "explicit-config",
        "generation",
        "A value set on a GenerationConfig holds even when it equals the library's default.",
        Releases("4.50.0", "5.0.0"),
        (
            Target(_CONFIG, "GenerationConfig.__init__", "init_config", only_observes=True),
            Target(_CONFIG, "GenerationConfig.from_model_config", "from_model_config", only_observes=True),
            Target(_CONFIG, "GenerationConfig.__setattr__", "set_attribute", only_observes=True),
            Target(_CONFIG, "GenerationConfig.__reduce_ex__", "reduce_config", only_observes=True),
            _mixin("_prepare_generation_config", "prepare_config", "generation_config"),
            _mixin("_prepare_generated_length", "prepare_length", "generation_config", "has_default_max_length"),
        ),
    ),
    Patch(
        "cross-attention-mask",
        "generation",
        "An encoder-decoder's attention_mask reaches cross-attention.",
        Releases("4.49.0", "4.50.0"),
        (_mixin("prepare_inputs_for_generation", "prepare_inputs", "attention_mask"),),
    ),
    Patch(
        "stop-strings-bytes",
        "generation",
        "A stop string matches when one of its characters is split over byte tokens.",
        Releases("4.41.0", "5.12.0"),
        (
            Target(_CRITERIA, "StopStringCriteria.__init__", "init_criteria"),
            Target(_CRITERIA, "StopStringCriteria.clean_and_embed_tokens_with_cache", "look_up_tables"),
            Target(_CRITERIA, "StopStringCriteria.clean_tokenizer_vocab", "clean_vocabulary"),
        ),
    ),
    Patch(
        "assisted-stop",
        "generation",
        "Assisted decoding and prompt lookup stop where plain decoding stops.",
        Releases("4.43.0"),
        (
            _mixin("_assisted_decoding", "decode", "stopping_criteria", "synced_gpus", "streamer"),
            _mixin("_get_candidate_generator", "build_generator", "generation_config", "input_ids"),
            Target(_DRAFTERS, "PromptLookupCandidateGenerator.get_candidates", "look_up_draft"),
            Target(
                _DRAFTERS,
                "AssistedCandidateGenerator.__init__",
                "init_drafter",
                ("generation_config", "logits_processor"),
                releases=Releases("4.57.0", "5.3.0"),
            ),
            Target(_CACHES, "Cache.crop", "crop_cache", releases=Releases("5.14.0")),
        ),
        Gap(Releases("4.40.0", "4.43.0"), "Stop strings and prompt lookup were unfinished before 4.43."),
    ),
    Patch(
        "prefix-fn-rows",
        "processors",
        "prefix_allowed_tokens_fn gets the input's number as batch_id when sampling several sequences.",
        Releases("4.40.0", "5.24.0"),
        (
            _mixin(
                "_get_logits_processor",
                "build_processors",
                "generation_config",
                "input_ids_seq_length",
                "logits_processor",
            ),
            Target(
                _PROCESSORS,
                "PrefixConstrainedLogitsProcessor.__call__",
                "constrain",
                releases=Releases("4.40.0", "4.50.0"),
            ),
        ),
    ),
    Patch(
        "bad-words-start",
        "processors",
        "A banned or biased sequence applies when its prefix is the whole context.",
        Releases("4.40.0", "5.18.0"),
        (Target(_PROCESSORS, "SequenceBiasLogitsProcessor.__call__", "bias"),),
    ),
    Patch(
        "beam-pad-fill",
        "beams",
        "Beam search fills short rows with the pad token.",
        Releases("4.50.0"),
        (_mixin("_beam_search", "search", "generation_config")._replace(beside=("_update_finished_beams",)),),
        Gap(Releases("4.41.0", "4.50.0"), "The beam scorer of 4.49 and earlier cannot end one row at a stop string."),
    ),
    Patch(
        "beam-dead-candidates",
        "beams",
        "Placeholder beams do not count as finished under early_stopping=True.",
        Releases("4.50.0"),
        (_FINISHED_BEAMS,),
        Gap(Releases("4.40.0", "4.50.0"), "The beam scorer of 4.49 and earlier has no step that a wrapper can mend."),
    ),
    Patch(
        "beam-sample-order",
        "beams",
        "Beam sampling ranks its candidates by score.",
        Releases("4.50.0", "5.24.0"),
        (_mixin("_get_top_k_continuations", "draw_continuations", "do_sample"),),
        Gap(Releases("4.40.0", "4.41.0"), "The loop of 4.40 draws from duplicate beams, and so can miss the best."),
    ),
    Patch(
        "guidance-rows",
        "processors",
        "guidance_scale follows each beam and sample, and ignores the negative prompt's padding.",
        Releases("4.40.0"),
        (
            _mixin("_get_logits_processor", "build_processors", "generation_config"),
            Target(
                _PROCESSORS,
                "UnbatchedClassifierFreeGuidanceLogitsProcessor.get_unconditional_logits",
                "unconditional_logits",
            ),
        ),
    ),
    Patch(
        "renormalize-mask",
        "processors",
        "renormalize_logits leaves a row with no allowed token masked.",
        Releases("4.40.0"),
        (Target(_PROCESSORS, "LogitNormalization.__call__", "normalize"),),
    ),
    Patch(
        "embeds-one-token",
        "generation",
        "An inputs_embeds prompt of one position is fed once.",
        Releases("4.49.0", "5.0.0"),
        (
            _mixin("_update_model_kwargs_for_generation", "update_model_kwargs"),
            _mixin("prepare_inputs_for_generation", "prepare_inputs", "inputs_embeds"),
        ),
    ),
    Patch(
        "stop-strings-tokenizer",
        "generation",
        "stop_strings works on models whose forward takes no extra arguments, such as T5 and BART.",
        Releases("4.57.0", "5.0.0"),
        (_mixin("_sample", "decode"), _mixin("_beam_search", "decode")),
    ),
    Patch(
        "pipeline-lost-inputs",
        "pipeline",
        "A pipeline gives n results for n inputs, in order, on every pass.",
        Releases("4.40.0"),
        (
            Target(_ITERATORS, "PipelineIterator.__iter__", "start_pass"),
            Target(_ITERATORS, "PipelineChunkIterator.__iter__", "start_pass"),
            Target(_ITERATORS, "PipelinePackIterator.__iter__", "start_pass"),
            Target(_ITERATORS, "PipelineIterator.__next__", "next_item"),
            Target(_PIPELINE, "Pipeline.get_iterator", "get_iterator", ("batch_size", "forward_params")),
        ),
    ),
    Patch(
        "pipeline-text-join",
        "text",
        "No space or character is lost between the prompt and the new text.",
        Releases("4.40.0"),
        (
            Target(
                _TEXT_PIPELINE,
                "TextGenerationPipeline.postprocess",
                "postprocess",
                ("return_type", "clean_up_tokenization_spaces"),
            ),
        ),
    ),
    Patch(
        "pipeline-stop-sequence",
        "text",
        "stop_sequence stops at the whole string, and EOS still stops.",
        Releases("4.40.0", "5.20.0"),
        (_text_pipeline("_sanitize_parameters", "sanitize_parameters"), _text_pipeline("_forward", "forward")),
    ),
    Patch(
        "pipeline-padding-side",
        "pipeline",
        "Prompts are padded on the left, whatever the tokenizer says.",
        Releases("4.40.0", "5.3.0"),
        (_text_pipeline("_forward", "forward"),),
    ),
    Patch(
        "streamer-clean-up",
        "text",
        "A text streamer loses no character to clean_up_tokenization_spaces.",
        Releases("4.40.0"),
        (Target(_STREAMERS, "TextStreamer.put", "put"),),
    ),
    Patch(
        "streamer-spaces",
        "text",
        "A text streamer keeps the spaces at the start of a line.",
        Releases("4.40.0", "5.24.0"),
        (Target(_STREAMERS, "TextStreamer.put", "put"),),
    ),
)

PATCHES = {patch.name: patch for patch in _RECORDS}

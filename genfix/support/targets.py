"""The modules of transformers that hold targets."""

from typing import Any

from genfix.support.record import Gap, Releases, Target

CACHES = "transformers.cache_utils"
CONFIG = "transformers.generation.configuration_utils"
CRITERIA = "transformers.generation.stopping_criteria"
CANDIDATE_GENERATORS = "transformers.generation.candidate_generator"
GENERATION = "transformers.generation.utils"
ITERATORS = "transformers.pipelines.pt_utils"
PIPELINE = "transformers.pipelines.base"
PROCESSORS = "transformers.generation.logits_process"
STREAMERS = "transformers.generation.streamers"
TEXT_PIPELINE = "transformers.pipelines.text_generation"

_COMMON_PIPELINES = (ITERATORS, PIPELINE, TEXT_PIPELINE)


def is_optional_module(module: str) -> bool:
    """Whether it is the module of one model or one pipeline. genfix never imports those; it waits for them."""
    return module.startswith(("transformers.models.", "transformers.pipelines.")) and module not in _COMMON_PIPELINES


_CONFIG = ("generation_config",)
_OLDER_MODES = Releases("4.42.0", "4.57.0")


def beam_loops(wrapper: str, uses: tuple[str, ...] = _CONFIG) -> tuple[Target, ...]:
    return (
        Target(GENERATION, "GenerationMixin._beam_search", wrapper, uses=uses),
        Target(GENERATION, "GenerationMixin._group_beam_search", wrapper, uses=uses, releases=_OLDER_MODES),
        Target(GENERATION, "GenerationMixin._constrained_beam_search", wrapper, uses=uses, releases=_OLDER_MODES),
    )


def loops_without_drafts(wrapper: str, uses: tuple[str, ...] = _CONFIG) -> tuple[Target, ...]:
    return (Target(GENERATION, "GenerationMixin._sample", wrapper, uses=uses), *beam_loops(wrapper, uses))


def all_loops(wrapper: str) -> tuple[Target, ...]:
    return (
        *loops_without_drafts(wrapper),
        Target(GENERATION, "GenerationMixin._assisted_decoding", wrapper, uses=_CONFIG),
    )


UPDATE_FINISHED_BEAMS = Target(
    GENERATION,
    "GenerationMixin._update_finished_beams",
    "update_finished_beams",
    uses=(
        "is_sent_finished",
        "next_token_hits_stopping_criteria",
        "topk_log_probs",
        "cur_len",
        "decoder_prompt_len",
        "length_penalty",
        "early_stopping",
    ),
)
_WHISPER = "transformers.models.whisper.generation_whisper"


def in_whisper(method: str, *uses: str, **more: Any) -> Target:
    return Target(_WHISPER, f"WhisperGenerationMixin.{method}", method.lstrip("_"), uses=uses, **more)


PAD_TO_MAX_LENGTH = Target(_WHISPER, "_pad_to_max_length", "pad_to_max_length")

# For a patch that must know which pipelines were made while it was on.
PIPELINE_CONSTRUCTOR = Target(PIPELINE, "Pipeline.__init__", "init_pipeline", only_observes=True)


BATCHING = "transformers.generation.continuous_batching"
BATCHING_API = f"{BATCHING}.continuous_api"
GENERATE_BATCH = Target(BATCHING_API, "ContinuousMixin.generate_batch", "generate_batch")
EARLY_BATCHING = Gap(
    Releases("4.53.0", "4.57.0"), "Before 4.57, continuous batching cannot be tested without an accelerator."
)


# The patch of a logits processor learns only here that the call has drafts, which may have a second fault.
ASSISTED_DECODING_OBSERVER = Target(
    GENERATION,
    "GenerationMixin._assisted_decoding",
    "assisted_decoding",
    uses=("generation_config", "logits_processor"),
    only_observes=True,
    releases=Releases("4.41.0"),
)

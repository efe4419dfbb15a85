"""The modules of transformers that hold targets."""

CACHES = "transformers.cache_utils"
CONFIG = "transformers.generation.configuration_utils"
CRITERIA = "transformers.generation.stopping_criteria"
DRAFTERS = "transformers.generation.candidate_generator"
GENERATION = "transformers.generation.utils"
ITERATORS = "transformers.pipelines.pt_utils"
PIPELINE = "transformers.pipelines.base"
PROCESSORS = "transformers.generation.logits_process"
STREAMERS = "transformers.generation.streamers"
TEXT_PIPELINE = "transformers.pipelines.text_generation"

_COMMON_PIPELINES = (ITERATORS, PIPELINE, TEXT_PIPELINE)


def is_for_some_programs(module: str) -> bool:
    """Whether it is the module of one model or one pipeline. genfix never imports those; it waits for them."""
    return module.startswith(("transformers.models.", "transformers.pipelines.")) and module not in _COMMON_PIPELINES

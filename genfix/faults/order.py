"""The order of wrappers on one method, where it matters.

The outer wrapper gets the arguments first and the result last. Wrappers that no constraint orders commute, and nest in
the order of the catalogue. tests/faults/test_order.py breaks each constraint, and shows what then goes wrong.
"""

from typing import NamedTuple


class Constraint(NamedTuple):
    outer: str
    inner: str
    reason: str


_REPLACES_THE_MERGED_OPTIONS = (
    "The inner one copies `generate_kwargs`, and the copy no longer says which options are inherited."
)
_BY_ROW = (
    "The outer one runs a batch in groups. The inner one keeps values by row, and so must see one group at a time."
)

CONSTRAINTS = (
    # GenerationMixin._update_finished_beams
    Constraint(
        "beam-done-mask",
        "beam-dead-candidates",
        "The outer one marks the returned tensor, which the inner one replaces.",
    ),
    # The decoding loops
    Constraint(
        "recurrent-turn",
        "reused-cache",
        "The inner one refuses a hybrid's cache of the whole prompt, which the outer one can prefill again.",
    ),
    Constraint(
        "recurrent-turn",
        "assisted-stop",
        "The outer one may run `_sample` instead, which must get the real streamer and stopping criteria.",
    ),
    Constraint(
        "recurrent-turn",
        "recurrent-beams",
        "Under a tracer the inner one drops an empty cache, so the outer one must have emptied it by then.",
    ),
    Constraint(
        "reused-cache",
        "sliding-window-drafts",
        "The inner one stands aside if the whole prompt is cached, so the outer one must have cropped the cache.",
    ),
    Constraint("sliding-window-drafts", "assisted-stop", "The inner one crops the cache, which a full window refuses."),
    Constraint("embeds-drafts", "assisted-stop", "The inner one crops the cache, which must not cut a picture in it."),
    *(
        Constraint("picture-rows", inner, "The inner one matches the pictures to the rows, so they must be in order.")
        for inner in ("picture-after-cache", "picture-history")
    ),
    Constraint(
        "reused-cache",
        "picture-history",
        "The inner one stands aside if the whole prompt is cached, so the outer one must have cropped the cache.",
    ),
    Constraint(
        "recurrent-turn",
        "picture-history",
        "The outer one may empty the cache, and the prompt then needs all its pictures.",
    ),
    # Logits processors
    Constraint("penalty-padding", "bad-words-start", "The inner one adds a column, which would shift the padding."),
    # A pipeline's _sanitize_parameters and _forward
    Constraint(
        "pipeline-return-tensors",
        "pipeline-constructor-options",
        "The inner one would take `return_tensors=False` for a choice of the return type.",
    ),
    *(
        Constraint("pipeline-constructor-options", inner, _REPLACES_THE_MERGED_OPTIONS)
        for inner in (
            "pipeline-caller-arguments",
            "pipeline-dict-output",
            "pipeline-max-length",
            "pipeline-option-order",
            "pipeline-stop-strings",
            "pipeline-whole-stop",
        )
    ),
    Constraint(
        "pipeline-option-order",
        "pipeline-max-length",
        "The inner one passes a `generation_config`, which the outer one would take for the caller's.",
    ),
    Constraint("pipeline-donut-batch", "pipeline-dict-output", _BY_ROW),
    Constraint("pipeline-donut-batch", "pipeline-max-length", _BY_ROW),
    Constraint("pipeline-image-padding", "pipeline-dict-output", _BY_ROW),
    Constraint("pipeline-image-padding", "pipeline-max-length", _BY_ROW),
    Constraint("pipeline-dict-output", "pipeline-whole-stop", "The inner one trims only a tensor of sequences."),
    # A pipeline's preprocess and postprocess
    Constraint("pipeline-dict-output", "pipeline-candidate-rows", "The inner one needs a tensor of sequences."),
    Constraint("pipeline-input-forms", "pipeline-prefill-string", "The inner one needs a `Chat`."),
    # Speech
    Constraint("asr-empty-audio", "asr-resample", "Resampling raises on audio with no samples."),
    Constraint("asr-long-batch", "asr-long-times", _BY_ROW),
    Constraint("asr-long-batch", "asr-language", _BY_ROW),
    Constraint(
        "whisper-fallback-rows",
        "whisper-thresholds",
        "The inner one reads `no_speech_prob`, whose rows the outer one puts in order.",
    ),
)

"""With `return_dict_in_generate=True`, fields crash the pipeline, vanish, or reach the wrong candidate.

Stock guesses from sizes which dimension is the batch. The patch lets its `_forward` see only the
sequences, and carries the other fields beside them, with one list entry for each input.
Upstream mended a part in 5.23.0.
"""

import sys
from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.ownership import Stock, is_transformers_own
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import is_torch
from genfix.faults.pipeline.options import generation_option
from genfix.faults.pipeline.pipeline_metadata.candidates import split_by_input
from genfix.faults.pipeline.pipeline_metadata.carrying import (
    CARRIED,
    add_to_records,
    generate_with_fields,
    sanitize_step_scores,
)

_STAGES = ("run_single", "forward", "_forward", "postprocess")

MODEL = stand_in.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "step_scores" not in options:
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_step_scores(stock, self, args, options)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    if "step_scores" in generate_kwargs:
        hit(__name__)
    form = generate_kwargs.pop("step_scores", "list")
    if not is_torch(self):
        return stock(self, model_inputs, **generate_kwargs)
    step = _SequencesOnly(self, form)
    outputs = stand_in.forward_with(step, stock, self, model_inputs, generate_kwargs)
    if step.fields is not None:
        hit(__name__)
        inputs = len(outputs["generated_sequence"])
        for name in ("additional_outputs", *step.fields) if inputs > 1 else ():
            if not (isinstance(outputs.get(name), Tensor) and len(outputs[name]) == inputs):
                outputs.pop(name, None)  # Stock cannot share it out among the inputs.
        outputs[CARRIED] = split_by_input(step.fields, inputs, step.prompt_length, step.beams, form)
        passed_on = (outputs.get("additional_outputs") or {}).items()
        outputs[CARRIED][0].passed_on = {name: value.clone() for name, value in passed_on if isinstance(value, Tensor)}
    return outputs


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **kwargs: Any) -> Any:
    records = stock(self, model_outputs, *args, **kwargs)
    if (carried := model_outputs.get(CARRIED)) is not None:
        add_to_records(
            records, carried, model_outputs["generated_sequence"], model_outputs.get("additional_outputs") or ()
        )
    return records


class _SequencesOnly:
    """Stock's call of generate(), with the other fields kept back."""

    fields: dict[str, Any] | None = None
    prompt_length = 1  # the start token of an empty prompt or a decoder
    beams: int

    def __init__(self, pipeline: Any, form: str) -> None:
        self._pipeline = pipeline
        self._form = form

    def __call__(self, generate: Stock, /, **options: Any) -> Any:
        output, self.fields = generate_with_fields(generate, self._pipeline, (), options)
        if self.fields is None:
            return output
        self.beams = generation_option(self._pipeline, options, "num_beams") or 1
        if options.get("input_ids") is not None and not self._pipeline.model.config.is_encoder_decoder:
            self.prompt_length = options["input_ids"].shape[1]
        if self._form == "list" and self._is_watched() and hasattr(sys.modules[TEXT_PIPELINE], "ModelOutput"):
            # A subclass or a tracer may read what stock passes between the stages, so that stays where it can.
            rows = len(output["sequences"])
            shown = {name: value for name, value in self.fields.items() if name in output and _stacks(value, rows)}
            return type(output)(**shown)
        return output["sequences"]

    def _is_watched(self) -> bool:
        return not all(is_transformers_own(getattr(self._pipeline, stage)) for stage in _STAGES)


def _stacks(value: Any, rows: int) -> bool:
    """Whether stock gets past a field. It stacks each tuple whose first part is as long as the batch."""
    if not isinstance(value, tuple):
        return True
    if not value or value[0] is None:
        return False
    return len(value[0]) != rows or all(isinstance(part, Tensor) and part.shape == value[0].shape for part in value)

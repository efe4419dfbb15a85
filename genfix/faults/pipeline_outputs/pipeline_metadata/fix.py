"""`TextGenerationPipeline._forward` drops generate()'s fields, or guesses from their sizes which axis is the batch.

So with `return_dict_in_generate=True`, they raise, vanish or reach the wrong candidate. The patch gives stock only the
sequences, and adds the other fields to the records in `postprocess`. Upstream fixed a part of this in 5.23.
"""

from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock, is_transformers_own
from genfix.support.pipelines import model_calls
from genfix.support.pipelines.model_calls import intercept_model_calls
from genfix.support.pipelines.output_fields import FIELDS_KEY, FieldCollector, add_to_records, sanitize_step_scores
from genfix.support.pipelines.params import is_torch
from genfix.support.versions import text_pipeline_reads_dict_outputs

_STAGES = ("run_single", "forward", "_forward", "postprocess")

MODEL = model_calls.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    return sanitize_step_scores(__name__, stock, self, *args, **options)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    if "step_scores" in generate_kwargs:
        hit(__name__)
    step_scores = generate_kwargs.pop("step_scores", "list")
    if not is_torch(self):
        return stock(self, model_inputs, **generate_kwargs)
    collector = FieldCollector(self, step_scores)

    def generate_sequences(generate: Stock, /, **options: Any) -> Any:
        output = collector.generate(generate, **options)
        if not collector.fields:
            return output
        if step_scores == "list" and _has_foreign_stages(self) and text_pipeline_reads_dict_outputs():
            # A subclass or a tracer may read what stock passes between the stages, so stock gets what it can handle.
            rows = len(output["sequences"])
            kept = {name: value for name, value in collector.fields.items() if name in output and _stacks(value, rows)}
            return type(output)(**kept)
        return output["sequences"]

    outputs = intercept_model_calls(generate_sequences, stock, self, model_inputs, generate_kwargs)
    if collector.fields:
        hit(__name__)
        _attach_fields(self, collector, outputs)
    return outputs


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **kwargs: Any) -> Any:
    records = stock(self, model_outputs, *args, **kwargs)
    if (carried := model_outputs.get(FIELDS_KEY)) is not None:
        add_to_records(
            records, carried, model_outputs["generated_sequence"], model_outputs.get("additional_outputs") or ()
        )
    return records


def _attach_fields(pipeline: Any, collector: FieldCollector, outputs: dict[str, Any]) -> None:
    inputs, input_ids = len(outputs["generated_sequence"]), collector.options.get("input_ids")
    for name in ("additional_outputs", *collector.fields) if inputs > 1 else ():
        if not (isinstance(outputs.get(name), Tensor) and len(outputs[name]) == inputs):
            outputs.pop(name, None)  # Stock's iterator cannot split it among the inputs.
    # An empty prompt, and the decoder of an encoder-decoder, start from one token.
    prompt_length = 1 if input_ids is None or pipeline.model.config.is_encoder_decoder else input_ids.shape[1]
    outputs[FIELDS_KEY] = collector.by_input(prompt_length, inputs)
    passed_on = (outputs.get("additional_outputs") or {}).items()
    outputs[FIELDS_KEY][0].passed_on = {name: value.clone() for name, value in passed_on if isinstance(value, Tensor)}


def _has_foreign_stages(pipeline: Any) -> bool:
    return not all(is_transformers_own(getattr(pipeline, stage)) for stage in _STAGES)


def _stacks(value: Any, rows: int) -> bool:
    """Whether stock's `_forward` can handle a field. It stacks each tuple whose first item is as long as the batch."""
    if not isinstance(value, tuple):
        return True
    if not value or value[0] is None:
        return False
    return len(value[0]) != rows or all(isinstance(part, Tensor) and part.shape == value[0].shape for part in value)

"""With `return_dict_in_generate=True`, fields crash the pipeline, vanish, or reach the wrong candidate.

Stock guesses from sizes which dimension is the batch. The patch lets its `_forward` see only the
sequences, and carries the other fields beside them, with one list entry for each input.
Upstream mended a part in 5.23.0.
"""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor

from genfix.faults.modules import TEXT_PIPELINE
from genfix.faults.ownership import Stock, is_transformers_own
from genfix.faults.pipeline.options import generation_option, uses_the_old_beam_scorer
from genfix.faults.pipeline.pipeline_metadata.candidates import STEP_SCORES, InputFields, split_by_input
from genfix.faults.views import Lendable

_CARRIED = "genfix_fields"
_NEED_A_PATH = ("output_logits", "output_attentions", "output_hidden_states")
_STAGES = ("run_single", "forward", "_forward", "postprocess")

MODEL = Lendable("model", reader=f"{TEXT_PIPELINE}._forward")


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "step_scores" not in options:
        return stock(self, *args, **options)
    form = options.pop("step_scores")
    if not isinstance(form, str) or form not in STEP_SCORES:
        raise ValueError(f"step_scores must be 'list', 'tensor' or 'chosen', not {form!r}")
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)
    return preprocess_params, {**forward_params, "step_scores": form}, postprocess_params


def forward(stock: Stock, self: Any, /, model_inputs: Any, **generate_kwargs: Any) -> Any:
    form = generate_kwargs.pop("step_scores", "list")
    if getattr(self, "framework", "pt") != "pt":
        return stock(self, model_inputs, **generate_kwargs)
    model = _SequencesOnly(self, form)
    with MODEL.lend(self, model):
        outputs = stock(self, model_inputs, **generate_kwargs)
    if model.fields is not None:
        inputs = len(outputs["generated_sequence"])
        for name in ("additional_outputs", *model.fields) if inputs > 1 else ():
            if not (isinstance(outputs.get(name), Tensor) and len(outputs[name]) == inputs):
                outputs.pop(name, None)  # Stock cannot share it out among the inputs.
        outputs[_CARRIED] = split_by_input(model.fields, inputs, model.prompt_length, model.beams, form)
    return outputs


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **kwargs: Any) -> Any:
    records = stock(self, model_outputs, *args, **kwargs)
    if (carried := model_outputs.get(_CARRIED)) is not None:
        # Without batching, nothing has taken the entry out of its list.
        fields: InputFields = carried[0] if isinstance(carried, list) else carried
        if len(records) == len(fields.candidates):  # unless a subclass has dropped some sequences
            for record, candidate in zip(records, fields.for_records(), strict=True):
                for name, value in candidate.items():
                    record.pop(name, None)  # Stock may have put some in, and so out of order.
                    record[name] = value
    return records


class _SequencesOnly:
    """What stock's `_forward`, and nobody else, gets for the model: its `generate` keeps the other fields back."""

    fields: dict[str, Any] | None = None
    prompt_length = 1  # the start token of an empty prompt or a decoder
    beams = 1

    def __init__(self, pipeline: Any, form: str) -> None:
        self._pipeline = pipeline
        self._form = form

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pipeline.model, name)

    def generate(self, **options: Any) -> Any:
        model, option = self._pipeline.model, partial(generation_option, self._pipeline, options)
        # The old beam scorer records the paths, which all per-step fields need, only along with the scores.
        borrows_scores = (
            option("return_dict_in_generate")
            and not option("output_scores")
            and any(map(option, _NEED_A_PATH))
            and uses_the_old_beam_scorer(model, option)
        )
        output = model.generate(**{**options, "output_scores": True} if borrows_scores else options)
        if not isinstance(output, Mapping):
            return output

        self.fields = {name: value for name, value in output.items() if value is not None}
        if borrows_scores:
            del self.fields["scores"], self.fields["sequences_scores"]
            self.fields["paths"] = self.fields.pop("beam_indices")
        self.beams = option("num_beams") or 1
        if options.get("input_ids") is not None and not model.config.is_encoder_decoder:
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

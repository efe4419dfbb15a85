"""These pipelines take what generate() returns for a tensor (upstream reports 21185 and 22164).

The trigger is `return_dict_in_generate`. From 5.20.0 upstream switches it off in part, which loses the fields.
"""

from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import is_kind, is_torch, options_in
from genfix.faults.pipeline.kinds import DOCUMENTS
from genfix.faults.pipeline.options import generation_option, truthy_option
from genfix.faults.pipeline.pipeline_metadata.candidates import InputFields, split_by_input
from genfix.faults.pipeline.pipeline_metadata.carrying import (
    CARRIED,
    add_to_records,
    generate_with_fields,
    sanitize_step_scores,
)

_ROWS = "genfix_rows"  # for what `_forward` returns as a bare tensor
_OUTPUTS = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")

MODEL = stand_in.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "step_scores" not in options:
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_step_scores(stock, self, args, options)


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    form, options = params.pop("step_scores", "list"), options_in(self, params)
    is_donut = is_kind(self, DOCUMENTS)  # It always asks for a dict.
    triggers = _OUTPUTS if is_donut else ("return_dict_in_generate",)
    if not any(truthy_option(self, options, name) for name in triggers) or not is_torch(self):
        return stock(self, model_inputs, **params)
    hit(__name__)
    carried: list[InputFields] = []
    if is_donut:  # From 5.20, the constructor's would be a second one.
        model_inputs = {name: value for name, value in model_inputs.items() if name != "return_dict_in_generate"}

    def sequences_only(generate: Stock, /, *args: Any, **call: Any) -> Any:
        if not self.model.can_generate():
            return generate(*args, **call)
        output, fields = generate_with_fields(generate, self, args, {**call, "return_dict_in_generate": True})
        if fields is None or "sequences" not in fields:
            return output
        each, beams = (generation_option(self, call, name) or 1 for name in ("num_return_sequences", "num_beams"))
        carried.extend(split_by_input(fields, len(output.sequences) // each, _prompt_length(fields), beams, form))
        return {"sequences": output.sequences} if is_donut else output.sequences

    outputs = stand_in.forward_with(sequences_only, stock, self, model_inputs, params)
    if not carried:
        return outputs
    return {**({_ROWS: outputs} if isinstance(outputs, Tensor) else outputs), CARRIED: carried}


def forward_audio(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not truthy_option(self, options_in(self, params), "return_dict_in_generate"):
        return stock(self, model_inputs, **params)
    hit(__name__)

    def audio_only(generate: Stock, /, **call: Any) -> Any:
        output = generate(**call)
        return getattr(output, "sequences", output) if not hasattr(output, "audio") else output

    return stand_in.forward_with(audio_only, stock, self, model_inputs, params)


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **params: Any) -> Any:
    is_chunked = isinstance(model_outputs, list) and len(model_outputs) == 1
    outputs = model_outputs[0] if is_chunked else model_outputs
    if type(outputs) is not dict or (carried := outputs.get(CARRIED)) is None:
        return stock(self, model_outputs, *args, **params)
    records = stock(self, outputs.get(_ROWS, model_outputs), *args, **params)
    if is_chunked:  # Donut answers with the best candidate alone.
        fields = carried[0] if isinstance(carried, list) else carried
        carried = InputFields(fields.candidates[:1], fields.as_lists)
    add_to_records(records, carried)
    return records


def _prompt_length(fields: dict[str, Any]) -> int:
    """From the longest beam, as each model puts another part of its inputs before the new tokens."""
    paths = fields.get("beam_indices", fields.get("paths"))
    return 0 if paths is None else fields["sequences"].shape[1] - int((paths >= 0).sum(dim=1).max())

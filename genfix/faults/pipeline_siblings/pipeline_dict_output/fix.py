"""These pipelines take what generate() returns for a tensor (upstream reports 21185 and 22164).

The trigger is `return_dict_in_generate`. From 5.13.0 upstream switches it off in part, which loses the fields.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.faults.hits import hit
from genfix.faults.ownership import Stock
from genfix.faults.pipeline import stand_in
from genfix.faults.pipeline.calls import is_kind, is_torch, options_in, with_options
from genfix.faults.pipeline.kinds import BARE_ROWS, CHATS, DOCUMENTS
from genfix.faults.pipeline.options import generation_option, truthy_option
from genfix.faults.pipeline.pipeline_metadata.candidates import InputFields, split_by_input
from genfix.faults.pipeline.pipeline_metadata.carrying import (
    CARRIED,
    add_to_records,
    generate_with_fields,
    sanitize_step_scores,
)
from genfix.faults.pipeline.sharing_out import share_out

_OUTPUTS = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")

MODEL = stand_in.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "step_scores" not in options:
        return stock(self, *args, **options)
    hit(__name__)
    return sanitize_step_scores(stock, self, args, options)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    is_ours = is_kind(self, *CHATS, *BARE_ROWS) and self.model.can_generate()
    if is_ours and truthy_option(self, options_in(self, call["forward_params"]), "return_dict_in_generate"):
        share_out(results)
    return results


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    form, options = params.pop("step_scores", "list"), options_in(self, params)
    is_donut = is_kind(self, DOCUMENTS)  # It always asks for a dict.
    triggers = _OUTPUTS if is_donut else ("return_dict_in_generate",)
    if not any(truthy_option(self, options, name) for name in triggers) or not is_torch(self):
        return stock(self, model_inputs, **params)
    hit(__name__)
    carried: list[InputFields] = []
    passed_on = []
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
        if call.get("return_dict_in_generate") is not False:  # From 5.13, stock may have switched it off.
            passed_on.append(output)
        return {"sequences": output.sequences} if is_donut else output.sequences

    # A copy, or stock would switch the option off for the later batches too.
    outputs = stand_in.forward_with(sequences_only, stock, self, model_inputs, with_options(self, params))
    if not carried:
        return outputs
    # Where stock passes the whole output on, it stays, as a subclass's own `postprocess` may read it.
    if isinstance(outputs, Tensor):
        outputs = passed_on[0] if passed_on else {"sequences": outputs}
    elif passed_on and "generated_sequence" in outputs:
        outputs["generated_sequence"] = passed_on[0]
    outputs[CARRIED] = carried
    return outputs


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
    if not isinstance(outputs, Mapping) or (carried := outputs.get(CARRIED)) is None:
        return stock(self, model_outputs, *args, **params)
    if is_kind(self, *BARE_ROWS):
        model_outputs = outputs["sequences"]
    elif isinstance(whole := outputs.get("generated_sequence"), Mapping):
        model_outputs = {**outputs, "generated_sequence": whole["sequences"]}
    records = stock(self, model_outputs, *args, **params)
    if is_chunked:  # Donut answers with the best candidate alone.
        fields = carried[0] if isinstance(carried, list) else carried
        carried = InputFields(fields.candidates[:1], fields.as_lists)
    add_to_records(records, carried, _sequences_in(model_outputs))
    return records


def _sequences_in(model_outputs: Any) -> Any:
    if not isinstance(model_outputs, Mapping):
        return model_outputs
    return model_outputs.get("generated_sequence", model_outputs.get("output_ids"))


def _prompt_length(fields: dict[str, Any]) -> int:
    """From the longest beam, as each model puts another part of its inputs before the new tokens."""
    paths = fields.get("beam_indices", fields.get("paths"))
    return 0 if paths is None else fields["sequences"].shape[1] - int((paths >= 0).sum(dim=1).max())

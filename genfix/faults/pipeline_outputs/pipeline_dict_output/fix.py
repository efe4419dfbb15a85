"""These pipelines' `_forward` assumes that generate() returns a tensor, and fails on `return_dict_in_generate`.

From 5.13, some switch the option off, which loses the fields. The patch gives stock only the sequences, and adds the
other fields to the records in `postprocess`.
"""

from collections.abc import Mapping
from typing import Any

from torch import Tensor

from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines import model_calls
from genfix.support.pipelines.candidates import InputFields
from genfix.support.pipelines.model_calls import intercept_model_calls
from genfix.support.pipelines.options import truthy_option
from genfix.support.pipelines.output_fields import FIELDS_KEY, FieldCollector, add_to_records, sanitize_step_scores
from genfix.support.pipelines.params import is_kind, is_torch, options_in, with_options
from genfix.support.pipelines.targets import DOCUMENTS, IMAGE_TEXT, MULTIMODAL_CHATS, TENSOR_OUTPUT_PIPELINES
from genfix.support.pipelines.unbatch import unbatch_results
from genfix.support.switched_on import is_on
from genfix.support.versions import is_within

_OUTPUTS = ("output_scores", "output_logits", "output_attentions", "output_hidden_states")

MODEL = model_calls.MODEL


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    return sanitize_step_scores(__name__, stock, self, *args, **options)


def get_iterator(stock: Stock, self: Any, /, **call: Any) -> Any:
    results = stock(self, **call)
    is_ours = is_kind(self, *MULTIMODAL_CHATS, *TENSOR_OUTPUT_PIPELINES) and self.model.can_generate()
    options = options_in(self, call["forward_params"]) if is_ours else {}
    if (
        is_ours
        and truthy_option(self, options, "return_dict_in_generate")
        and not (call["batch_size"] > 1 and _keeps_stocks_rows(self, options))
    ):
        unbatch_results(results)
    return results


def _keeps_stocks_rows(pipeline: Any, options: dict[str, Any]) -> bool:
    """5.13 to 5.22 complete a batch with candidates, and mix them up. This patch may change only fields."""
    has_candidates = (truthy_option(pipeline, options, "num_return_sequences") or 1) > 1
    is_completed = is_kind(pipeline, IMAGE_TEXT) and is_within("5.13", "5.23")
    return has_candidates and is_completed and not is_on("pipeline-candidate-rows")


def forward(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    step_scores, options = params.pop("step_scores", "list"), options_in(self, params)
    is_donut = is_kind(self, DOCUMENTS)  # It always asks for a dict.
    triggers = _OUTPUTS if is_donut else ("return_dict_in_generate",)
    if not any(truthy_option(self, options, name) for name in triggers) or not is_torch(self):
        return stock(self, model_inputs, **params)
    hit(__name__)
    carried: list[InputFields] = []
    passed_on = []
    if is_donut:  # From 5.20, the option would be passed twice if the constructor has it too.
        model_inputs = {name: value for name, value in model_inputs.items() if name != "return_dict_in_generate"}

    def sequences_only(generate: Stock, /, *args: Any, **call: Any) -> Any:
        if not self.model.can_generate():
            return generate(*args, **call)
        collector = FieldCollector(self, step_scores)
        # The checkpoint's own option needs no help. A model like BLIP ignores it, and stock then gets its tensor.
        is_passed = is_donut or "return_dict_in_generate" in call or "generation_config" in call
        asked = {"return_dict_in_generate": True} if is_passed else {}
        output = collector.generate(generate, *args, **call | asked)
        if not collector.fields:
            return output
        carried.extend(collector.by_input(_prompt_length(collector.fields)))
        if call.get("return_dict_in_generate") is not False:  # From 5.13, stock may have switched it off.
            passed_on.append(output)
        return {"sequences": output.sequences} if is_donut else output.sequences

    # `with_options` makes a copy. Otherwise stock would switch the option off for the later batches too.
    outputs = intercept_model_calls(sequences_only, stock, self, model_inputs, with_options(self, params))
    if not carried:
        return outputs
    # Where stock passes the whole output on, it stays, as a subclass's own `postprocess` may read it.
    if isinstance(outputs, Tensor):
        outputs = passed_on[0] if passed_on else {"sequences": outputs}
    elif passed_on and "generated_sequence" in outputs:
        outputs["generated_sequence"] = passed_on[0]
    outputs[FIELDS_KEY] = carried
    return outputs


def forward_audio(stock: Stock, self: Any, /, model_inputs: Any, **params: Any) -> Any:
    if not truthy_option(self, options_in(self, params), "return_dict_in_generate"):
        return stock(self, model_inputs, **params)
    hit(__name__)

    def audio_only(generate: Stock, /, **call: Any) -> Any:
        output = generate(**call)
        return getattr(output, "sequences", output) if not hasattr(output, "audio") else output

    return intercept_model_calls(audio_only, stock, self, model_inputs, params)


def postprocess(stock: Stock, self: Any, /, model_outputs: Any, *args: Any, **params: Any) -> Any:
    is_chunked = isinstance(model_outputs, list) and len(model_outputs) == 1
    outputs = model_outputs[0] if is_chunked else model_outputs
    if not isinstance(outputs, Mapping) or (carried := outputs.get(FIELDS_KEY)) is None:
        return stock(self, model_outputs, *args, **params)
    if is_kind(self, *TENSOR_OUTPUT_PIPELINES):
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
    """It is derived from the longest beam, because models differ in what they put before the new tokens."""
    paths = fields.get("beam_indices", fields.get("paths"))
    return 0 if paths is None else fields["sequences"].shape[1] - int((paths >= 0).sum(dim=1).max())

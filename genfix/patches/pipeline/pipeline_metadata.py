"""With `return_dict_in_generate=True`, fields crash the pipeline, vanish, or reach the wrong candidate.

Stock guesses from sizes which dimension is the batch. The patch lets it see only the sequences, and
carries the other fields beside them, with one list entry for each input. Upstream mended a part in 5.23.0.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from genfix.patches.pipeline.candidates import STEP_SCORES, InputFields, split_by_input
from genfix.patches.pipeline.options import generation_option
from genfix.patches.views import StandIn, Stock, altered

_CARRIED = "genfix_fields"
_NEED_A_PATH = ("output_logits", "output_attentions", "output_hidden_states")


def sanitize_parameters(stock: Stock, self: Any, /, *args: Any, **options: Any) -> Any:
    if "step_scores" not in options:
        return stock(self, *args, **options)
    form = options.pop("step_scores")
    if not isinstance(form, str) or form not in STEP_SCORES:
        raise ValueError(f"step_scores must be 'list', 'tensor' or 'chosen', not {form!r}")
    preprocess_params, forward_params, postprocess_params = stock(self, *args, **options)
    return preprocess_params, {**forward_params, "step_scores": form}, postprocess_params


def forward(stock: Stock, self: Any, model_inputs: Any, **generate_kwargs: Any) -> Any:
    form = generate_kwargs.pop("step_scores", "list")
    if getattr(self, "framework", "pt") != "pt":
        return stock(self, model_inputs, **generate_kwargs)
    model = _SequencesOnly(self)
    outputs = stock(altered(self, model=model), model_inputs, **generate_kwargs)
    if model.fields is not None:
        inputs = len(outputs["generated_sequence"])
        outputs[_CARRIED] = split_by_input(model.fields, inputs, model.prompt_length, model.beams, form)
    return outputs


def postprocess(stock: Stock, self: Any, model_outputs: Any, *args: Any, **kwargs: Any) -> Any:
    records = stock(self, model_outputs, *args, **kwargs)
    if (carried := model_outputs.get(_CARRIED)) is not None:
        # Without batching, nothing has taken the entry out of its list.
        fields: InputFields = carried[0] if isinstance(carried, list) else carried
        if len(records) == len(fields.candidates):  # unless a subclass has dropped some sequences
            for record, candidate in zip(records, fields.for_records(), strict=True):
                record.update(candidate)
    return records


class _SequencesOnly(StandIn):
    """A pipeline's model, with a `generate` that keeps back all but the sequences."""

    fields: dict[str, Any] | None = None
    prompt_length = 1  # the start token of an empty prompt or a decoder
    beams = 1

    def __init__(self, pipeline: Any) -> None:
        super().__init__(pipeline.model)
        self._pipeline = pipeline

    def generate(self, **options: Any) -> Any:
        model, option = self._real, partial(generation_option, self._pipeline, options)
        # The old beam scorer records the paths, which all per-step fields need, only along with the scores.
        borrows_scores = (
            (option("num_beams") or 1) > 1
            and option("return_dict_in_generate")
            and not option("output_scores")
            and any(map(option, _NEED_A_PATH))
            and (
                not hasattr(model, "_update_finished_beams")
                or (option("num_beam_groups") or 1) > 1
                or option("force_words_ids")
                or option("constraints")
            )
        )
        output = model.generate(**{**options, "output_scores": True} if borrows_scores else options)
        if not isinstance(output, Mapping):
            return output

        self.fields = {name: value for name, value in output.items() if value is not None}
        if borrows_scores:
            del self.fields["scores"], self.fields["sequences_scores"]
            self.fields["paths"] = self.fields.pop("beam_indices")
        if "paths" in self.fields or "beam_indices" in self.fields:
            # Beams there are; if the call did not ask for them, the model's own config did.
            self.beams = asked if (asked := option("num_beams") or 1) > 1 else model.generation_config.num_beams
        if options.get("input_ids") is not None and not model.config.is_encoder_decoder:
            self.prompt_length = options["input_ids"].shape[1]
        return output["sequences"]

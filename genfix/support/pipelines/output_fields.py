"""Takes the fields of generate()'s output, such as `scores`, past a pipeline's `_forward` and into its records.

Stock's `_forward` and its iterator cannot split those fields among the inputs of a batch. So a `FieldCollector` holds
them back from stock, they travel to `postprocess` under `FIELDS_KEY`, and `add_to_records` puts them in.
"""

from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from typing import Any

from genfix.support.beams import uses_beam_scorer
from genfix.support.hits import hit
from genfix.support.ownership import Stock
from genfix.support.pipelines.candidates import STEP_SCORES, InputFields, split_by_input
from genfix.support.pipelines.group_scores import with_float32_logits
from genfix.support.pipelines.options import generation_option

FIELDS_KEY = "genfix_fields"
_NEED_BEAM_INDICES = ("output_logits", "output_attentions", "output_hidden_states")


def sanitize_step_scores(fix: str, stock: Stock, pipeline: Any, /, *args: Any, **options: Any) -> Any:
    """`_sanitize_parameters`, with genfix's `step_scores` option. It counts a hit for `fix` where that is given."""
    if "step_scores" not in options:
        return stock(pipeline, *args, **options)
    hit(fix)
    form = options.pop("step_scores")
    if not isinstance(form, str) or form not in STEP_SCORES:
        raise ValueError(f"step_scores must be 'list', 'tensor' or 'chosen', not {form!r}")
    preprocess_params, forward_params, postprocess_params = stock(pipeline, *args, **options)
    return preprocess_params, {**forward_params, "step_scores": form}, postprocess_params


class FieldCollector:
    """Runs the generate() of one `_forward`, and keeps its fields. `fields` stays empty for a bare tensor."""

    def __init__(self, pipeline: Any, step_scores: str) -> None:
        self.fields: dict[str, Any] = {}
        self.options: dict[str, Any] = {}
        self._pipeline = pipeline
        self._step_scores = step_scores

    def generate(self, generate: Stock, /, *args: Any, **options: Any) -> Any:
        self.options = options
        option = partial(generation_option, self._pipeline, options)
        # `BeamSearchScorer` records `beam_indices` only along with the scores, and all per-step fields need them.
        borrows_scores = (
            option("return_dict_in_generate")
            and not option("output_scores")
            and any(map(option, _NEED_BEAM_INDICES))
            and uses_beam_scorer(self._pipeline.model, option)
        )
        borrows_from_groups = borrows_scores and (option("num_beam_groups") or 1) > 1
        with with_float32_logits(self._pipeline.model) if borrows_from_groups else nullcontext():
            output = generate(*args, **{**options, "output_scores": True} if borrows_scores else options)
        if isinstance(output, Mapping) and "sequences" in output:
            self.fields = {name: value for name, value in output.items() if value is not None}
            if borrows_scores:
                del self.fields["scores"], self.fields["sequences_scores"]
                self.fields["paths"] = self.fields.pop("beam_indices")  # Under this name, no record gets them.
        return output

    def by_input(self, prompt_length: int, inputs: int | None = None) -> list[InputFields]:
        """Without `inputs`, their number follows from `num_return_sequences`."""
        option = partial(generation_option, self._pipeline, self.options)
        inputs = inputs or len(self.fields["sequences"]) // (option("num_return_sequences") or 1)
        return split_by_input(self.fields, inputs, prompt_length, option("num_beams") or 1, self._step_scores)


def add_to_records(
    records: Any, carried: InputFields | list[InputFields], sequences: Any = None, passed_on: Any = ()
) -> None:
    """`sequences` and `passed_on` are what `postprocess` was handed."""
    # Without batching, nothing has taken the entry out of its list.
    inputs = carried if isinstance(carried, list) else [carried]
    if len(inputs) == 1:
        inputs = [inputs[0].matched_to(sequences, dict(passed_on))]
    if len(records) == sum(len(fields.candidates) for fields in inputs):  # A subclass may have dropped some.
        candidates = (candidate for fields in inputs for candidate in fields.for_records())
        for record, candidate in zip(records, candidates, strict=True):
            for name, value in candidate.items():
                record.pop(name, None)  # Stock may have put some in, and so out of order.
                record[name] = value

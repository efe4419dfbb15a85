"""Keeps the fields of generate() back from a pipeline's `_forward`, and gives them to the records instead."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from genfix.faults.ownership import Stock
from genfix.faults.pipeline.options import generation_option, uses_the_old_beam_scorer
from genfix.faults.pipeline.pipeline_metadata.candidates import STEP_SCORES, InputFields

CARRIED = "genfix_fields"
_NEED_A_PATH = ("output_logits", "output_attentions", "output_hidden_states")


def sanitize_step_scores(stock: Stock, pipeline: Any, args: Any, options: dict[str, Any]) -> Any:
    form = options.pop("step_scores")
    if not isinstance(form, str) or form not in STEP_SCORES:
        raise ValueError(f"step_scores must be 'list', 'tensor' or 'chosen', not {form!r}")
    preprocess_params, forward_params, postprocess_params = stock(pipeline, *args, **options)
    return preprocess_params, {**forward_params, "step_scores": form}, postprocess_params


def generate_with_fields(generate: Stock, pipeline: Any, args: Any, options: dict[str, Any]) -> tuple[Any, Any]:
    """What generate() returns, and its fields with each beam's path; None for a bare tensor."""
    option = partial(generation_option, pipeline, options)
    # The old beam scorer records the paths, which all per-step fields need, only along with the scores.
    borrows_scores = (
        option("return_dict_in_generate")
        and not option("output_scores")
        and any(map(option, _NEED_A_PATH))
        and uses_the_old_beam_scorer(pipeline.model, option)
    )
    output = generate(*args, **{**options, "output_scores": True} if borrows_scores else options)
    if not isinstance(output, Mapping):
        return output, None
    fields = {name: value for name, value in output.items() if value is not None}
    if borrows_scores:
        del fields["scores"], fields["sequences_scores"]
        fields["paths"] = fields.pop("beam_indices")
    return output, fields


def add_to_records(
    records: Any, carried: InputFields | list[InputFields], sequences: Any = None, passed_on: Any = ()
) -> None:
    """`sequences` and `passed_on` are what `postprocess` was handed."""
    # Without batching, nothing has taken the entry out of its list.
    inputs = carried if isinstance(carried, list) else [carried]
    if len(inputs) == 1:
        inputs = [inputs[0].as_they_arrived(sequences, dict(passed_on))]
    if len(records) == sum(len(fields.candidates) for fields in inputs):  # unless a subclass has dropped some
        candidates = (candidate for fields in inputs for candidate in fields.for_records())
        for record, candidate in zip(records, candidates, strict=True):
            for name, value in candidate.items():
                record.pop(name, None)  # Stock may have put some in, and so out of order.
                record[name] = value

from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


def _generated() -> tuple[Any, Any]:
    model = toys.random_model(eos=None)
    model.config.vocab_size += 1  # ImageGPT's is larger too, by a start token that it never writes.
    inputs = toys.batch(model, [5, 6], [7, 8])
    return model, model.generate(**inputs, max_new_tokens=2, return_dict_in_generate=True, output_scores=True)


def _best_scores() -> list[float]:
    return [float(step[1].max()) for step in _generated()[1].scores]


@demonstrates("the second row's scores, where the model's output is narrower than its config says", _best_scores)
def narrower_output() -> Any:
    model, output = _generated()
    return model.compute_transition_scores(output.sequences, output.scores)[1].tolist()

from typing import Any

from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


def _words_before_eos(minimum: int, factor: float, **options: Any) -> int:
    model = scripted_model(choices={"very": {"very": 3.0, "</s>": 2.5}})
    options |= {"min_new_tokens": minimum, "max_new_tokens": minimum + 3}
    return answers(model, "very", exponential_decay_length_penalty=(0, factor), **options)[0].count("very")


@demonstrates("words before EOS with min_new_tokens=5", 5)
def minimum_length() -> int:
    return _words_before_eos(5, 1.5)


@demonstrates("the same with min_new_tokens=6 and remove_invalid_values", 6)
def minimum_length_with_a_finite_mask() -> int:
    return _words_before_eos(6, 2.0, remove_invalid_values=True)


@demonstrates("the same, sampling, with min_new_tokens=45 and a factor of 10", 45)
def overflowing_boost() -> int:
    return _words_before_eos(45, 10.0, do_sample=True, top_k=1, temperature=0.1)

from genfix.toys.beams import best_allowed_answer
from genfix.toys.demonstration import demonstrates


@demonstrates("the likeliest of three allowed answers", "one two three four five </s>")
def constrained_search() -> str:
    return best_allowed_answer()

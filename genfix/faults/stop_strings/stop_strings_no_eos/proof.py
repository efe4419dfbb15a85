from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("two rows of a model with no EOS, which stop at different steps", ["STOP <pad> <pad>", "two three STOP"])
def two_rows() -> list[str]:
    model = toys.scripted_model("one two three STOP one", eos=None)
    return toys.answers(model, "three", "one", max_new_tokens=6, **toys.stop_string("STOP"))

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates('the answer with the stop string "!"', ["yes !"])
def one_character() -> list[str]:
    return toys.answers(toys.scripted_model("the yes ! no </s>"), "the", max_new_tokens=4, **toys.stop_string("!"))

from genfix import toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("the next token, with a large bias on the token 0", "<pad>")
def biased() -> str:
    require("4.45")
    return toys.answers(toys.scripted_model("one two"), "one", sequence_bias=[[[0], 100.0]], max_new_tokens=1)[0]

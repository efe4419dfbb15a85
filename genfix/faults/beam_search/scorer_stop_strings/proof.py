from genfix import toys
from genfix.support.versions import is_before
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the best of two beams, with a stop string", "two STOP")
def stopped() -> str:
    if not is_before("4.50"):
        raise NotInThisRelease("this release's beam search has no scorer")
    model = toys.scripted_model("one two STOP three four three")
    return toys.answers(model, "one", num_beams=2, max_new_tokens=5, **toys.stop_string("STOP"))[0]

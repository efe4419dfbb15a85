from genfix.support.versions import is_before
from genfix.toys.beams import best_allowed_answer
from genfix.toys.demonstration import NotInThisRelease, demonstrates


@demonstrates("the likeliest of three allowed answers, by the beam scorer", "one two three four five </s>")
def allowed() -> str:
    if not is_before("4.50"):
        raise NotInThisRelease("this release's beam search has no scorer")
    return best_allowed_answer()

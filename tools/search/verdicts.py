"""Judges one call by its two outcomes and the oracle. No verdict needs a written expectation."""

from enum import Enum

from tools.search.outcomes import Grade


class Harm(Enum):
    RAISES = "stock returns, and genfix raises"
    WRONG = "stock is right, and genfix is not, or gives other bits"
    SILENCED = "stock raises, and genfix returns a wrong result"
    DISOBEYS = "stock obeys an option or keeps an edit, and genfix does not"
    UNCOUNTED = "the results differ, and no hit was counted"
    COSTLIER = "stock is right, and genfix reads more tokens or leaves a larger cache"
    EFFECT = "a call that stock completes changes more than the patch's effect allows"
    REGRESSED = "the earlier genfix is right, and this one is not"


def harm_in(kind, program, stock, patched, grade, *, same_start):
    """`same_start` is false where an earlier call of the program has given the two sides different prompts."""
    if patched.error:
        is_explained = isinstance(patched.error, ValueError)
        is_in_order = stock.error or (is_explained and grade(stock) in (Grade.WRONG, Grade.UNLIKE_THE_PLAIN_LOOP))
        return None if is_in_order else Harm.RAISES
    is_identical = patched.is_identical_to(stock)
    if not is_identical and not patched.hits:
        return Harm.UNCOUNTED
    if stock.error:
        return Harm.SILENCED if grade(patched) is Grade.WRONG else None
    if not is_identical:
        if kind.obeyed(program, stock.value) - kind.obeyed(program, patched.value):
            return Harm.DISOBEYS
        if grade(stock) is None or grade(patched) is None:
            return None
        if grade(stock) > max(grade(patched), Grade.UNLIKE_THE_PLAIN_LOOP):
            return Harm.WRONG
        is_determined = grade(stock) is Grade.RIGHT and same_start and kind.is_determined(program)
        if is_determined and not (
            _differs_only_by_its_passes(stock, patched) or _only_genfix_is_exact(kind, program, stock, patched)
        ):
            return Harm.WRONG
    is_costlier = any(sum(patched.costs.get(name, ())) > sum(cost) for name, cost in stock.costs.items())
    # Other tokens take other drafts, and so have a cost of their own.
    is_comparable = is_costlier and same_start and stock.value["sequences"].equal(patched.value["sequences"])
    is_as_right = (
        is_comparable and grade(stock) is Grade.RIGHT and not _only_genfix_is_exact(kind, program, stock, patched)
    )
    return Harm.COSTLIER if is_as_right else None


def _differs_only_by_its_passes(stock, patched):
    """Passes of other shapes round differently. A patch that must choose them cannot know that stock would be lucky."""
    if stock.passes == patched.passes or stock.random_state != patched.random_state:
        return False
    return stock.value["sequences"].equal(patched.value["sequences"])


def _only_genfix_is_exact(kind, program, stock, patched):
    is_exact = getattr(kind, "is_exact", None)
    return bool(is_exact) and is_exact(program, patched.value) and not is_exact(program, stock.value)


def has_regressed(earlier, patched, grade):
    if earlier.error or earlier.is_identical_to(patched) or grade(earlier) is not Grade.RIGHT:
        return False
    return bool(patched.error) or grade(patched) not in (Grade.RIGHT, None)

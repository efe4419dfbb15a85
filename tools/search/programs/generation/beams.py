"""Repeats a beam search over the scores that it returned: did it keep the best beams, and go on for long enough?"""

from itertools import pairwise

_DEAD = -1e8


class _Tie(Exception):
    """Two candidates have the same score, so the order of the beams is not determined."""


def keeps_the_best(value, index, returned, is_finished, eos_count):
    """Whether `returned`, the texts for the prompt at `index`, are the best at a step at which the search may end.

    A text's last token is left out, since the old scorer writes the first EOS in its place.
    """
    texts = [text[:-1] for text in returned]
    try:
        ends = (finished for _, finished, may_end in _steps(value, index, is_finished, eos_count) if may_end)
        return any([text[:-1] for _, text in best[: len(texts)]] == texts[: len(best)] for best in ends)
    except _Tie:
        return True


def last_leader(value, index, is_finished, eos_count):
    """The text of the best running beam before the last step that the search must take, or None after a tie."""
    try:
        return next((leader for leader, _, may_end in _steps(value, index, is_finished, eos_count) if may_end), None)
    except _Tie:
        return None


def _steps(value, index, is_finished, eos_count):
    """Yields the best running text before each step, the finished hypotheses after it, and whether the search may end.

    The best hypothesis comes first. Releases differ in how long they go on once they may end.
    """
    options, may_end = value["options"], False
    beams, running, finished = options["num_beams"], [(0.0, [])], []
    for step in range(len(value["scores"])):
        leader = running[0][1] if running else None
        candidates = _candidates(value, index, step, running, most=max(2, 1 + eos_count) * beams)
        finished += [(total / len(text), text) for total, text in candidates[:beams] if is_finished(text)]
        finished = sorted(finished, key=lambda hypothesis: -hypothesis[0])[:beams]
        running = [(total, text) for total, text in candidates if not is_finished(text)][:beams]
        may_end |= not running or (
            len(finished) == beams and (options.get("early_stopping") or running[0][0] / (step + 1) <= finished[-1][0])
        )
        yield leader, finished, may_end


def _candidates(value, index, step, running, most):
    """The continuations that are alive, with their summed scores, the best first."""
    beams = value["options"]["num_beams"]
    scores = value["scores"][step][index * beams :][: len(running)].float()
    totals = scores + scores.new_tensor([total for total, _ in running])[:, None]
    if value["options"].get("do_sample"):
        columns, drawn = value["draws"][step]  # The draws may be from more columns than the scores have.
        places = {divmod(place, columns // beams) for place in drawn[index].tolist()}
    else:
        best = totals.flatten().topk(min(most, totals.numel())).indices
        places = {divmod(place, totals.shape[1]) for place in best.tolist()}
    found = [
        (totals[beam, token].item(), [*running[beam][1], token])
        for beam, token in places
        if beam < len(running) and token < totals.shape[1]
    ]
    found = sorted((candidate for candidate in found if candidate[0] > _DEAD), reverse=True)
    if any(one[0] == other[0] for one, other in pairwise(found[: 2 * beams])):
        raise _Tie
    return found

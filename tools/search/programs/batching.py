"""Requests to continuous batching. The oracle is generate() on each prompt alone."""

from functools import lru_cache

from genfix import toys
from genfix.toys import batching
from tests.faults.continuous_batching.runs import through_a_manager
from tests.support import within
from tools.search.foreign import override
from tools.search.models.layouts import TEXT
from tools.search.models.toys import toy
from tools.search.outcomes import Grade, NotRunnable

MODULES = ("transformers.generation.continuous_batching",)
_MODELS = [name for name in ("llama", "llama", "mistral", "mistral wide") if name in TEXT]
_WAYS = ["generate_batch", "generate_batch", "manager", "manager", "streaming", *["generate"] * within("5.0.0")]


def drawn(draw, _):
    # Rows that begin alike share their blocks. The lengths lie around the windows, the blocks and the budgets.
    starts = [(draw([0, 0, 1, 2]), draw([1, 3, 5, 6, 8, 13, 16, 17, 33])) for _ in range(draw([1, 2, 3, 5, 8]))]
    room = {"max_batch_tokens": draw([64, 64, 16, 7]), "block_size": draw([4, 8, 32])}
    if within("5.4.0"):  # Shared prefixes can outgrow a small cache. On earlier releases, a full one can stall.
        room["num_blocks"] = draw([64, 64, 96 // room["block_size"] + 2])
    program = {
        "model": draw(_MODELS),
        "rows": [[5 + (7 * place + 3 * first) % 25 for place in range(length)] for first, length in starts],
        "room": {**room, "scheduler_type": draw(["fifo", "fifo", "prefill_first"])},
        "options": {"max_new_tokens": draw([1, 4, 9]), "eos_token_id": draw([None, 2, 12, 35, list(range(2, 14))])},
        "way": draw(_WAYS),
        "late": draw([0, 0, 2]),
        "cancels": draw([False, False, True]),
        "override": override(draw, MODULES, ["generate_batch"]) if batching.runs_on_the_cpu() else None,
    }
    if (program["override"] or [None])[0] == "calls twice":  # A request that takes a token twice never ends, on stock.
        program["override"] = None
    return program


def _model(name):
    model = toy(name)
    model.config._attn_implementation = "sdpa"
    return model


def run(program, recorder, foreign):
    if not batching.runs_on_the_cpu():
        raise NotRunnable("this release has no continuous batching on the CPU")
    model, rows, room, options = (
        foreign.adopt(_model(program["model"])),
        program["rows"],
        program["room"],
        program["options"],
    )

    def answers():
        if program["way"] == "generate_batch":
            results = batching.in_one_batch(model, rows, room, **options)
            return {"names": list(results), "tokens": batching.tokens_by_request(results)}
        if program["way"] == "generate":
            inputs, settings = toys.batch(model, *rows), batching.settings(room, **options)
            with batching.ready_for_batching(model):
                output = model.generate(**inputs, cache_implementation="paged", progress_bar=False, **settings)
            written = output.flatten(end_dim=-2)[:, inputs["input_ids"].shape[1] :].tolist()
            return {"tokens": [list(filter(None, row)) for row in written]}
        arrivals = {"late": program["late"], "cancelled": [[9, 4, 7]] * program["cancels"]}
        return {
            "tokens": through_a_manager(
                model, rows, room, streaming=program["way"] == "streaming", **arrivals, **options
            )
        }

    recorder.call(answers)


@lru_cache(8)
def _oracle(name):
    return _model(name)


def grade(program, value):
    names = [f"req_{number}" for number in range(len(program["rows"]))]
    right = batching.alone(_oracle(program["model"]), program["rows"], **program["options"])
    return Grade.RIGHT if value["tokens"] == right and value.get("names", names) == names else Grade.WRONG


def is_determined(program):
    return True


def edit(tensor):
    return tensor


def obeyed(program, value):
    return set()


def text_in(program, value):
    return value["tokens"]

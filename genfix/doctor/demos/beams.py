import torch

from genfix.doctor import toys
from genfix.doctor.demonstration import demonstrates
from genfix.doctor.toys import EOS, answers, scripted_model, tokens


@demonstrates("beam-done-mask", "a short answer beside an endless one", "</s>")
def short_answer() -> str:
    model = scripted_model("! </s>", "very very", "and and", choices={"yes": {"</s>": 0.0, "!": -0.2, "very": -3.0}})
    return answers(model, "yes", "and", num_beams=2, max_new_tokens=14)[0].removeprefix("! ")


@demonstrates("beam-pad-fill", "a short row with pad_token_id=0", "</s> <pad> <pad>")
def short_row() -> str:
    model = scripted_model("yes </s>", "one two three </s>")
    inputs = toys.batch(model, tokens("yes"), tokens("one"))
    return toys.spell(model.generate(**inputs, num_beams=2, length_penalty=0.0, max_new_tokens=3)[0, 1:])


@demonstrates("beam-pad-fill", "a row that a stop string ended, on a model without EOS", "STOP <pad> <pad>")
def stopped_row() -> str:
    model = scripted_model("one two three STOP", eos=None)
    options = {"num_beams": 2, "length_penalty": 0.0, **toys.stop_string("STOP")}
    return answers(model, "three", "one", max_new_tokens=3, **options)[0]


@demonstrates("beam-dead-candidates", "the likeliest of three allowed answers", "one two three four five </s>")
def constrained_search() -> str:
    allowed = [tokens(f"{text} </s>") for text in ("one", "one two", "one two three four five")]

    def continuations(_: int, sequence: torch.Tensor) -> list[int]:
        new = sequence[1:].tolist()
        return [answer[len(new)] for answer in allowed if answer[:-1][: len(new)] == new] or [EOS]

    choices = {"one": {"two": 3.0, "</s>": 0.0}, "two": {"three": 3.0, "</s>": 0.0}}
    model = scripted_model(": one", "three four five </s>", choices=choices)
    options = {"num_beams": 4, "early_stopping": True, "prefix_allowed_tokens_fn": continuations}
    return answers(model, ":", max_new_tokens=7, **options)[0]


@demonstrates("beam-sample-order", "searches, of 40, that keep the best of the four candidates drawn", 40)
def best_draw() -> int:
    onward = {"one": 0.0, "two": 0.0, "three": 0.0}
    model = scripted_model(choices={":": {"</s>": 0.1, **onward}, **dict.fromkeys(onward, onward)})
    options = {"num_beams": 2, "do_sample": True, "length_penalty": 0.0}
    return answers(model, *[":"] * 40, max_new_tokens=2, **options).count("</s>")

from genfix import toys
from genfix.toys import answers, scripted_model, tokens
from genfix.toys.demonstration import demonstrates


@demonstrates("a short row with pad_token_id=0", "</s> <pad> <pad>")
def short_row() -> str:
    model = scripted_model("yes </s>", "one two three </s>")
    inputs = toys.batch(model, tokens("yes"), tokens("one"))
    return toys.spell(model.generate(**inputs, num_beams=2, length_penalty=0.0, max_new_tokens=3)[0, 1:])


@demonstrates("a row that a stop string ended, on a model without EOS", "STOP <pad> <pad>")
def stopped_row() -> str:
    model = scripted_model("one two three STOP", eos=None)
    options = {"num_beams": 2, "length_penalty": 0.0, **toys.stop_string("STOP")}
    return answers(model, "three", "one", max_new_tokens=3, **options)[0]

from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates("searches, of 40, that keep the best of the four candidates drawn", 40)
def best_draw() -> int:
    onward = {"one": 0.0, "two": 0.0, "three": 0.0}
    model = scripted_model(choices={":": {"</s>": 0.1, **onward}, **dict.fromkeys(onward, onward)})
    options = {"num_beams": 2, "do_sample": True, "length_penalty": 0.0}
    return answers(model, *[":"] * 40, max_new_tokens=2, **options).count("</s>")

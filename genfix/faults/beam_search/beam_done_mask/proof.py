from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates("a short answer beside an endless one", "</s>")
def short_answer() -> str:
    model = scripted_model("! </s>", "very very", "and and", choices={"yes": {"</s>": 0.0, "!": -0.2, "very": -3.0}})
    return answers(model, "yes", "and", num_beams=2, max_new_tokens=14)[0].removeprefix("! ")

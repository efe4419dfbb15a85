from genfix import toys
from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates('generation with the stop string "é", which is two byte tokens', "<0xC3> <0xA9>")
def split_character() -> str:
    model = scripted_model("the <0xC3> <0xA9> sky </s>")
    return answers(model, "the", max_new_tokens=5, **toys.stop_string("é"))[0]

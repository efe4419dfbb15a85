from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the answer with inputs_embeds=None", "two three")
def none() -> str:
    return toys.answers(toys.scripted_model("one two three"), "one", inputs_embeds=None, max_new_tokens=2)[0]

from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates("the word favoured in two samples for each of two inputs", ["yes", "yes", "no", "no"])
def favoured_words() -> list[str]:
    model = scripted_model(choices={":": {"maybe": 5.0, "yes": 4.0, "no": 4.0}})
    options = {"do_sample": True, "top_k": 1, "num_return_sequences": 2, "encoder_repetition_penalty": 2.0}
    return answers(model, "yes :", "no :", max_new_tokens=1, **options)

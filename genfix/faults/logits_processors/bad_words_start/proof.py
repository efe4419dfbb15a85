from genfix.toys import answers, scripted_model, tokens
from genfix.toys.demonstration import demonstrates


@demonstrates('the word after the prompt "blue", with "blue sky" banned', "sea")
def banned_pair() -> str:
    model = scripted_model(choices={"blue": {"sky": 2.0, "sea": 1.0}})
    return answers(model, "blue", max_new_tokens=1, bad_words_ids=[tokens("blue sky")])[0]

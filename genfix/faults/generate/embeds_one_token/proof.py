from genfix import toys
from genfix.toys import scripted_model, tokens
from genfix.toys.demonstration import demonstrates


@demonstrates('the continuation of the embedded prompt "one"', "two three four")
def one_embedded_token() -> str:
    model = scripted_model("one two three four")
    inputs = toys.batch(model, tokens("one"))
    embeds = model.get_input_embeddings()(inputs.pop("input_ids"))
    return toys.spell(model.generate(inputs_embeds=embeds, **inputs, max_new_tokens=3)[0])

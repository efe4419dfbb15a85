from genfix.verify import toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.toys import scripted_model, tokens


@demonstrates('the continuation of the embedded prompt "one"', "two three four")
def one_embedded_token() -> str:
    model = scripted_model("one two three four")
    inputs = toys.batch(model, tokens("one"))
    embeds = model.get_input_embeddings()(inputs.pop("input_ids"))
    return toys.spell(model.generate(inputs_embeds=embeds, **inputs, max_new_tokens=3)[0])

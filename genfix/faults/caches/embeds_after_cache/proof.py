from genfix import toys
from genfix.toys.caches import PROMPT, cache_of
from genfix.toys.demonstration import demonstrates


@demonstrates("whether embeddings beside a cache give the text that they give alone", True)
def after_a_prefix() -> bool:
    model = toys.random_model("llama", eos=None)
    inputs = toys.batch(model, PROMPT)
    inputs["inputs_embeds"] = model.get_input_embeddings()(inputs.pop("input_ids"))
    cached = model.generate(**inputs, **cache_of(model, PROMPT[:4]), max_new_tokens=5)
    return bool(cached.equal(model.generate(**inputs, max_new_tokens=5)))

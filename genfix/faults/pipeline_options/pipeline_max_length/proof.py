from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the length of a pipeline's text with max_length=4", 4)
def length_of_the_call() -> int:
    pipe = toys.pipeline(toys.scripted_model("yes no yes"))
    return len(pipe("yes", max_length=4, do_sample=False, return_tensors=True)[0]["generated_token_ids"])

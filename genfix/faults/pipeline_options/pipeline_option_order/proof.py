from genfix.verify import toys
from genfix.verify.demonstration import demonstrates


@demonstrates("the new tokens where the checkpoint allows three", 3)
def the_checkpoints_limit() -> int:
    model = toys.scripted_model("yes no yes")
    model.generation_config.max_new_tokens = 3
    return len(toys.pipeline(model)("yes", return_tensors=True)[0]["generated_token_ids"]) - 1

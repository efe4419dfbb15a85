from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the new tokens where the checkpoint allows three", 3)
def the_checkpoints_limit() -> int:
    model = toys.scripted_model("yes no yes")
    model.generation_config.max_new_tokens = 3
    return len(toys.pipeline(model)("yes", return_tensors=True)[0]["generated_token_ids"]) - 1


@demonstrates("the new tokens where the task allows five, and the constructor two", 2)
def the_constructors_limit() -> int:
    model = toys.scripted_model("yes no yes")
    model.config.task_specific_params = {"text-generation": {"max_new_tokens": 5}}
    pipe = pipeline_toys.make("text-generation", model, tokenizer=toys.tokenizer(), max_new_tokens=2)
    return len(pipe("yes", return_tensors=True)[0]["generated_token_ids"]) - 1

import transformers

from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates


@demonstrates("20 answers with GenerationConfig(do_sample=False), where the model samples", ["yes"])
def greedy_config() -> list[str]:
    model = scripted_model(choices={":": {"yes": 0.1, "no": 0.0}})
    model.generation_config.do_sample = True
    config = transformers.GenerationConfig(do_sample=False, max_new_tokens=1)
    return sorted(set(answers(model, *[":"] * 20, generation_config=config)))

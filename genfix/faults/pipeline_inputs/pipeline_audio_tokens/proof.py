from genfix.toys import pipelines as pipeline_toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the keys of the result for a voice with a tokenizer", ["audio", "sampling_rate"])
def speaks() -> list[str]:
    return sorted(pipeline_toys.voice()("yes"))

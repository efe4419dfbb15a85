from genfix import toys
from genfix.toys.caches import answer
from genfix.toys.demonstration import demonstrates


@demonstrates("whether an assistant leaves the greedy text as it is", True)
def greedy() -> bool:
    model, assistant = (toys.random_model("llama", seed=seed, eos=99, layers=2) for seed in (0, 9))
    return answer(model, assistant_model=toys.as_assistant(assistant)) == answer(model)

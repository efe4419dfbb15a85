from typing import Any

from genfix import toys
from genfix.toys.demonstration import demonstrates


def _answer(**options: Any) -> str:
    model = toys.random_model("bart", eos=toys.WORD_COUNT)
    return toys.spell(
        model.generate(**toys.batch(model, toys.tokens("the sky is")), max_new_tokens=6, **options)[0, 1:7]
    )


@demonstrates("BART's answer with an assistant", _answer)
def with_an_assistant() -> str:
    return _answer(assistant_model=toys.as_assistant(toys.random_model("bart", seed=1, eos=toys.WORD_COUNT)))

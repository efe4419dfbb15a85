from genfix import toys
from genfix.support.versions import gemma_2_never_slides
from genfix.toys.caches import PROMPT, windowed_model
from genfix.toys.demonstration import NotInThisRelease, demonstrates

_DETAIL = {"return_dict_in_generate": True, "output_scores": True}


@demonstrates("the largest gap between the scores of a Gemma 2's padded row, past its window, and those alone", 0.0)
def padded_row() -> float:
    if gemma_2_never_slides():
        raise NotInThisRelease("this release's Gemma 2 raises past its window, with or without padding")
    model = windowed_model(4)
    output = model.generate(**toys.batch(model, PROMPT, PROMPT[1:]), max_new_tokens=2, **_DETAIL)
    alone = model(output.sequences[1:, 1:-1], use_cache=False).logits[0, -1]
    return float((output.scores[-1][1] - alone).abs().max())

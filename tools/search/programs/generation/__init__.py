"""Calls of `generate()`."""

import torch

from tools.search.programs.generation.drawing import MODULES, drawn
from tools.search.programs.generation.oracle import MODES_WITH_NO_ORACLE, grade, is_exact
from tools.search.programs.generation.running import allowed_tokens, run, tokenizer

__all__ = ["MODULES", "drawn", "edit", "grade", "is_determined", "is_exact", "obeyed", "respelled", "run", "text_in"]
_MARK = 4


def edit(tensor):
    return torch.full_like(tensor, _MARK) if tensor.dtype == torch.long and tensor.dim() == 2 else tensor


def respelled(program):
    scored = {"return_dict_in_generate": True, "output_scores": True}
    options = {name: value for name, value in program["options"].items() if value is not None}
    return {**program, "source": "call", "options": options | scored}


def text_in(program, value):
    return value["sequences"].tolist()


def obeyed(program, value):
    """The oracle knows all the other options."""
    if value["text"] is not None:
        is_whole = value["text"] == tokenizer().decode(value["streamed"], clean_up_tokenization_spaces=True)
        return {"streamer"} if is_whole else set()
    if "allowed" in value["options"] and value["options"].keys() & MODES_WITH_NO_ORACLE and not program["override"]:
        return {"allowed"} if _has_only_allowed_tokens(value) else set()
    is_edited = (program["override"] or [None])[0] == "edits"
    # A few marks with no prompt before them may be what the model wrote.
    is_proof = value["written_after"].numel() or value["sequences"].shape[1] > 3
    return {"edit"} if is_edited and is_proof and (value["sequences"] == _MARK).all() else set()


def _has_only_allowed_tokens(value):
    """Some modes ignore `num_return_sequences`, and some close a text with an EOS of their own."""
    options, written = value["options"], value["sequences"][:, value["written_after"].shape[1] :].tolist()
    each, ends = len(written) // len(value["rows"]), torch.tensor(options.get("eos_token_id", [])).flatten().tolist()
    return all(
        set(row) <= {0, *ends, *allowed_tokens(options["allowed"], number // each)}
        for number, row in enumerate(written)
    )


def is_determined(program):
    """Stock's draws are at fault with beams or an assistant on some releases, and no score shows that."""
    options = program["options"]
    is_drawn_in_blocks = options.get("do_sample") and ("num_beams" in options or "assistant_model" in options)
    # Without the scores, stock may have the right tokens by luck. With beams, those of a lost beam may be wrong.
    return "output_scores" in options and not is_drawn_in_blocks and not options.keys() & {"num_beams", "streamer"}

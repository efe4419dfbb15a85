"""One step of beam search with two beams and four candidates, from scores that a test chooses."""

import inspect
from functools import cache

import torch

from genfix import toys

PROMPT_LENGTH, MAX_LENGTH = 2, 9
_model = cache(toys.random_model)


def finish(log_probs, stopped, new_tokens, before=None, **options):
    """(sequences, scores, beam indices, flags) of the finished hypotheses. `before` is those of the step before."""
    log_probs, stopped = torch.as_tensor(log_probs, dtype=torch.float32), torch.as_tensor(stopped).bool()
    inputs = len(log_probs)
    paths = torch.full((inputs, 4, MAX_LENGTH - PROMPT_LENGTH), -1)
    sequences = torch.zeros(inputs, 4, MAX_LENGTH).long()
    no_scores = torch.full((inputs, 2), -1e9, dtype=torch.float32)
    before = before or (sequences[:, :2], no_scores, paths[:, :2].clone(), stopped[:, :2] & False)
    paths[..., :new_tokens] = 0
    state = {
        **dict(zip(("sequences", "beam_scores", "beam_indices", "is_sent_finished"), before, strict=True)),
        "topk_running_sequences": sequences,
        "topk_running_beam_indices": paths,
        "topk_log_probs": log_probs,
        "next_token_hits_stopping_criteria": stopped,
        "is_early_stop_heuristic_unsatisfied": torch.ones(inputs, 1).bool(),
        "top_num_beam_mask": torch.arange(4) < 2,
        "num_beams": 2,
        "cur_len": PROMPT_LENGTH + new_tokens - 1,
        "decoder_prompt_len": PROMPT_LENGTH,
        **options,
    }
    update = _model()._update_finished_beams
    return update(**{name: state[name] for name in inspect.signature(update).parameters})

"""The laws of generation, each as a check of one case."""

import math

import torch

from genfix.toys import EOS
from tests.laws.cases import BAD_WORDS, GREEDY, allowed_tokens, model_of
from tests.support import close


def batched_equals_alone(case):
    alone = [row for prompt in case.prompts for row in case._replace(prompts=[prompt]).rows()]
    for batched_row, lone_row in zip(case.rows(), alone, strict=True):
        assert batched_row.tokens == lone_row.tokens
        close(batched_row.score or 0, lone_row.score or 0)
        close(batched_row.step_scores, lone_row.step_scores)


def beam_scores_equal_rescoring(case):
    rows = case.rows()
    for number, row in enumerate(rows):
        prompt = case.prompts[number * len(case.prompts) // len(rows)]
        total = _rescore(case._replace(prompts=[prompt], mode=GREEDY), row.tokens)
        close(row.score, total / len(row.tokens) ** case.mode.get("length_penalty", 1.0))


def _rescore(case, tokens):
    """Leads one unpadded row along `tokens`, with no beams, and sums the log-probabilities after the options."""
    taken = []

    def lead(_, scores):
        scores = scores.log_softmax(dim=-1) if "renormalize" in case.names else scores
        token = tokens[len(taken)]
        taken.append(float(scores[0, token]))
        return torch.full_like(scores, -math.inf).index_fill(1, torch.tensor(token), 0)

    # Beam search gives its processors log-probabilities, where greedy search gives them logits.
    hook = case.model.lm_head.register_forward_hook(lambda _, __, logits: logits.log_softmax(dim=-1))
    try:
        case.generate(logits_processor=[lead], max_new_tokens=len(tokens), min_new_tokens=_minimum(case, tokens))
    finally:
        hook.remove()
    assert len(taken) == len(tokens)
    return sum(taken)


def _minimum(case, tokens):
    return min(case.options.get("min_new_tokens", 0), len(tokens))


def options_hold(case):
    options, rows = case.options, case.rows()
    for number, row in enumerate(rows):
        prompt = case.prompts[number * len(case.prompts) // len(rows)]
        context = case.context(prompt)
        assert not row.step_scores.isnan().any()
        assert not row.step_scores.isposinf().any()
        assert row.score is None or math.isfinite(row.score)
        # Filling also shows that a row ended at its first stop. The old beam scorer adds an EOS.
        assert set(row.filling) <= {case.pad}
        assert EOS not in row.tokens[: options.get("min_new_tokens", 0)]
        assert not set(row.tokens) & set(options.get("suppress_tokens", ()))
        assert "prefix" not in case.names or set(row.tokens) <= set(allowed_tokens(0, None))
        for step in range(len(row.tokens)):
            text = context + row.tokens[: step + 1]
            assert "bad words" not in case.names or not any(text[-len(word) :] == word for word in BAD_WORDS)
            if size := options.get("no_repeat_ngram_size"):
                assert text[-size:] not in _ngrams(text[:-1], size)
            if size := options.get("encoder_no_repeat_ngram_size"):
                assert text[-size:] not in _ngrams(prompt, size)


def _ngrams(tokens, size):
    return [tokens[start : start + size] for start in range(len(tokens) - size + 1)]


def assisted_equals_plain(case):
    plain = case.generate()
    helpers = [
        {"prompt_lookup_num_tokens": 3},
        *({"assistant_model": model_of(case.kind, case.pad, s)} for s in (0, 1)),
    ]
    for helper in helpers:
        assisted = case.generate(**helper)
        assert assisted.sequences.tolist() == plain.sequences.tolist()
        close(torch.stack(assisted.scores), torch.stack(plain.scores))

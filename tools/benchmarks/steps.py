"""One decoding step of each kind that genfix wraps, at any size. Each function returns the work to time."""

from functools import cache, partial

import torch
import transformers

from genfix import toys

ROWS, VOCABULARY = 32, 152_064


@cache
def tensors(rows, length, vocabulary):
    generator = torch.Generator().manual_seed(0)
    ids = torch.randint(5, vocabulary, (rows, length), generator=generator)
    mask = (torch.arange(length) >= torch.arange(rows)[:, None] * length // (2 * rows)).long()
    return ids * mask, mask, torch.randn(rows, vocabulary, generator=generator)


@cache
def model():
    return toys.random_model()


def call(processor, *size):
    ids, _, scores = tensors(*size)
    return partial(processor, ids, scores)


def pinned(step):
    """The step with the `__call__` that its processor has now, whatever is switched later."""
    return partial(type(step.func).__call__, step.func, *step.args)


def length_decay(*size):
    return call(transformers.ExponentialDecayLengthPenalty((size[1] - 10, 1.1), 2, 0), *size)


def encoder_penalty(*size, beams=4):
    return call(transformers.EncoderRepetitionPenaltyLogitsProcessor(1.3, tensors(*size)[0][::beams].clone()), *size)


def sequence_bias(*size):
    return call(transformers.SequenceBiasLogitsProcessor({(5, 6): 1.0}), *size)


def normalization(*size):
    return call(transformers.LogitNormalization(), *size)


def padded(options, *size):
    ids, mask, _ = tensors(*size)
    config = transformers.GenerationConfig(**options, num_beams=1)
    config._eos_token_tensor = None
    prompt = {"input_ids_seq_length": size[1], "encoder_input_ids": ids, "model_kwargs": {"attention_mask": mask}}
    (processor,) = model()._get_logits_processor(config, **prompt, prefix_allowed_tokens_fn=None, logits_processor=[])
    return call(processor, *size)


ngram_ban = partial(padded, {"no_repeat_ngram_size": 3})
repetition_penalty = partial(padded, {"repetition_penalty": 1.3})

from collections import Counter

import torch
import transformers

import genfix
from tests.support import needs_torch_2


@needs_torch_2
def test_no_code_is_compiled_more_often_than_on_stock():
    """A graph break inside a wrapped method makes each frame above it one to compile, with a limit by code object."""
    sources = torch.tensor([[1, 2]])
    processors = [
        transformers.LogitNormalization(),
        transformers.RepetitionPenaltyLogitsProcessor(1.2),
        transformers.NoRepeatNGramLogitsProcessor(2),
        transformers.EncoderNoRepeatNGramLogitsProcessor(2, sources),
        transformers.EncoderRepetitionPenaltyLogitsProcessor(1.2, sources),
        transformers.SequenceBiasLogitsProcessor({(1,): 1.0}),
        transformers.ExponentialDecayLengthPenalty((0, 1.1), 2, 0),
    ]

    def most_compilations():
        torch.compiler.reset()
        for _ in range(2):
            for processor in processors:
                torch.compile(processor.__call__, backend="eager")(sources, torch.zeros(1, 4))
            genfix.status()
        codes = torch._dynamo.convert_frame.input_codes.seen
        entries = torch._dynamo.eval_frame._debug_get_cache_entry_list
        return max(Counter({id(code()): len(entries(code())) for code in codes if code()}).values())

    most_compilations()  # The sequence bias prepares itself at its first call.
    stock = most_compilations()
    genfix.apply()
    assert most_compilations() <= stock

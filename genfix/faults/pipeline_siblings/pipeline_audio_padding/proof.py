from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.pipeline_toys import QUESTIONS


def _lengths(batch_size: int) -> list[int]:
    return [result["audio"].size for result in pipeline_toys.voice()(list(QUESTIONS), batch_size=batch_size)]


@demonstrates("the samples of two sentences in a batch", lambda: _lengths(1))
def two_sentences() -> list[int]:
    return _lengths(2)

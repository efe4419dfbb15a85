from genfix.toys import pipelines as pipeline_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import QUESTIONS


def _alone() -> list[int]:
    pipe = pipeline_toys.voice()
    return [pipe.model(**pipe.tokenizer(text, return_tensors="pt")).waveform.numel() for text in QUESTIONS]


@demonstrates("the samples of two sentences in a batch", _alone)
def two_sentences() -> list[int]:
    return [result["audio"].size for result in pipeline_toys.voice()(list(QUESTIONS), batch_size=2)]

from genfix.toys.demonstration import demonstrates


@demonstrates(
    "the starts of the merged words, where a phrase comes twice in the overlap", [10, 21, 22, 23, 26, 27, 28, 40]
)
def starts() -> list[int]:
    from transformers.models.whisper import tokenization_whisper

    # The first chunk mishears the word at 21 seconds.
    tokens, times = [[7, 9, 2, 3, 1, 2, 3], [1, 2, 3, 1, 2, 3, 8]], [10, 21, 22, 23, 26, 27, 28, 40]
    spans = [[(start, start + 1) for start in chunk] for chunk in (times[:-1], times[1:])]
    return [start for start, _ in tokenization_whisper._find_longest_common_sequence(tokens, spans)[1]]

import pytest
import torch
from transformers.generation import GenerateBeamEncoderDecoderOutput, GenerateEncoderDecoderOutput

from genfix import toys
from genfix.faults.speech.whisper_word_times.fix import extract_token_timestamps
from genfix.toys.speech import features, recording, whisper
from tests.faults.speech.listening import clips
from tests.support import assert_identical, assert_stands_aside, close, hits_of, mends, within

PATCH = "whisper-word-times"


def times(files, **options):
    output = whisper().generate(features(*files), return_token_timestamps=True, language="en", **options)
    return output["token_timestamps"]


def test_near_miss_rows_that_end_together():
    assert_stands_aside(lambda: times(clips()), PATCH)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"return_timestamps": True}])
@mends(PATCH)
def test_each_row_is_aligned_as_it_is_alone(options):
    files = [clips()[0], recording(8, the=0, sky=2, shines=4, mer=6)]
    for row, file in zip(times(files, **options), files, strict=True):
        (alone,) = times([file], **options)
        close(row[: len(alone)], alone)


def aligned(outputs, **call):
    """What the patch hands to the alignment, and what it makes of times that count up from the call's number."""
    calls = []

    def align(_, given, **call):
        calls.append((given, call.get("num_frames")))
        return torch.arange(given.sequences.shape[1])[None] + 10 * len(calls)

    return calls, extract_token_timestamps(align, toys.random_model(), outputs, **call).tolist()


def attentions(rows, steps):
    return tuple((torch.rand(rows, 1, 2 if step == 0 else 1, 3),) for step in range(steps))


@pytest.mark.parametrize(("frames", "own"), [([7, 8, 9], [[7], [8], [9]]), ([7], [[7]] * 3), (7, [7] * 3)])
def test_a_row_is_cut_after_its_first_new_eos_and_its_last_time_fills_the_rest(frames, own):
    sequences, steps = torch.tensor([[2, 1, 5, 2, 2], [1, 1, 5, 6, 7], [1, 2, 2, 0, 0]]), attentions(3, 3)
    calls, result = aligned(
        GenerateEncoderDecoderOutput(sequences=sequences, cross_attentions=steps), num_frames=frames
    )
    assert result == [[10, 11, 12, 13, 13], [20, 21, 22, 23, 24], [30, 31, 32, 32, 32]]
    assert [frames for _, frames in calls] == own
    for row, ((given, _), count) in enumerate(zip(calls, (2, 3, 1), strict=True)):
        assert_identical(given.sequences, sequences[row : row + 1, : 2 + count])
        assert_identical(given.cross_attentions, tuple((layer[row : row + 1],) for (layer,) in steps[:count]))


def test_a_beams_path_is_counted_within_its_own_input():
    paths, steps = torch.tensor([[0, 1, -1, -1, -1], [2, 3, 2, -1, -1]]), attentions(4, 3)
    sequences = torch.arange(10).view(2, 5)
    calls, _ = aligned(
        GenerateBeamEncoderDecoderOutput(sequences=sequences, beam_indices=paths, cross_attentions=steps)
    )
    assert [given.beam_indices.tolist() for given, _ in calls] == [[[0, 1, -1, -1]], [[0, 1, 0, -1, -1]]]
    assert_identical(calls[1][0].cross_attentions, tuple((layer[2:],) for (layer,) in steps))


@pytest.mark.parametrize("rows", [1, 2])
def test_beams_of_one_length_go_whole_unless_the_release_reads_the_first_rows_prompt(rows):
    fields = {"sequences": torch.ones(rows, 4).long(), "beam_indices": torch.zeros(rows, 3).long()}
    steps, found = attentions(rows * 2, 2), []
    outputs = GenerateBeamEncoderDecoderOutput(**fields, cross_attentions=steps)
    hits = hits_of(PATCH, lambda: found.extend(aligned(outputs)[0]))
    is_split, is_widened = rows > 1 and not within("4.54.0"), within("4.50.0", "4.53.0")
    assert (len(found), hits) == (rows if is_split else 1, is_split + is_widened)
    given = found[0][0]
    assert given.beam_indices[0].tolist() == [0, 0, 0, *[-1] * is_widened]
    assert [layer.shape[2] for (layer,) in given.cross_attentions] == [2, 1, *[1] * is_widened]


def test_near_miss_a_lone_row_and_rows_of_one_length_count_no_hit():
    for rows in ([[1, 5, 2]], [[1, 5, 2], [1, 6, 7]]):
        outputs = GenerateEncoderDecoderOutput(sequences=torch.tensor(rows), cross_attentions=attentions(len(rows), 2))
        assert hits_of(PATCH, lambda outputs=outputs: aligned(outputs)) == 0


@pytest.mark.skipif(not within("4.50.0", "4.53.0"), reason="only these give paths that are too narrow")
def test_the_step_that_is_added_repeats_the_last_position():
    for count in (1, 3):
        fields = {"sequences": torch.ones(1, 5).long(), "beam_indices": torch.zeros(1, 3).long()}
        steps = attentions(2, count)
        ((given, _),), _ = aligned(GenerateBeamEncoderDecoderOutput(**fields, cross_attentions=steps))
        assert_identical(given.cross_attentions, (*steps, (steps[-1][0][:, :, [-1]],)))


@pytest.mark.skipif(within("4.54.0"), reason="rows of one length then go whole")
def test_beams_that_took_a_single_step():
    fields = {"sequences": torch.ones(2, 3).long(), "beam_indices": torch.tensor([[0, -1, -1], [2, -1, -1]])}
    steps = attentions(4, 1)
    calls, _ = aligned(GenerateBeamEncoderDecoderOutput(**fields, cross_attentions=steps))
    assert_identical(calls[1][0].cross_attentions, ((steps[0][0][2:],),))

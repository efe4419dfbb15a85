import pytest
import torch
import transformers

from genfix import toys
from tests.support import SCORED, assert_stands_aside, close, mends, since, within

PATCH = "transition-scores"
MODES = [{}, {"do_sample": True, "top_k": 0, "num_return_sequences": 2}, {"num_beams": 3, "num_return_sequences": 2}]


def generated(model, **options):
    return model.generate(**toys.batch(model, [5, 6], [7, 8]), max_new_tokens=4, **SCORED, **options)


def transition_scores(model, output, **options):
    return model.compute_transition_scores(output.sequences, output.scores, output.get("beam_indices"), **options)


def by_definition(forward, output):
    new = output.sequences[:, 2:]
    scores = forward(output.sequences).logits[:, 1:-1].log_softmax(-1).gather(2, new[..., None])[..., 0]
    return scores.masked_fill(output.beam_indices[:, : new.shape[1]] < 0, 0) if "beam_indices" in output else scores


@pytest.mark.parametrize("mode", MODES)
def test_near_miss_a_config_with_the_size_of_the_scores(mode):
    model = toys.random_model()
    assert_stands_aside(lambda: transition_scores(model, generated(model, **mode), normalize_logits=True), PATCH)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("difference", [-1, 1])
@mends(PATCH)
def test_a_config_with_another_size(mode, difference):
    model = toys.random_model(eos=None)
    output = generated(model, **mode)
    model.config.vocab_size += difference
    close(transition_scores(model, output, normalize_logits=True), by_definition(model, output))


@mends(PATCH)
def test_the_steps_after_a_beams_end_score_zero():
    model = toys.scripted_model(choices={"sky": {"</s>": 1.0, "is": 0.0}, "is": {"the": 0.0}, "the": {"</s>": 0.0}})
    output = model.generate(
        **toys.batch(model, *[toys.tokens("the sky")] * 2),
        num_beams=2,
        num_return_sequences=2,
        max_new_tokens=4,
        **SCORED,
    )
    model.config.vocab_size += 1
    scores = transition_scores(model, output)
    assert (scores == 0).any()
    close(scores, by_definition(model, output))


@since("4.48.0")
@mends(PATCH, faulty=not within("4.52.0"))
def test_a_config_that_has_the_size_only_in_its_text_config():
    small = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1}
    vision = transformers.CLIPVisionConfig(image_size=4, patch_size=2, **small)
    text = transformers.LlamaConfig(vocab_size=24, pad_token_id=0, **small)
    config = transformers.LlavaConfig(vision_config=vision, text_config=text, image_token_index=99, pad_token_id=0)
    model = transformers.LlavaForConditionalGeneration(config).eval()
    output = generated(model, num_beams=2, eos_token_id=98)
    close(transition_scores(model, output), by_definition(lambda ids: model(input_ids=ids), output).detach())


@pytest.mark.parametrize("normalize", [{}, {"normalize_logits": True}])
@mends(PATCH)
def test_paths_of_several_lengths_with_filling_that_is_no_token(normalize):
    model, scores = toys.random_model(), tuple(torch.randn(3, 4, 6))
    sequences, paths = torch.tensor([[9, 1, 2], [9, 0, 99]]), torch.tensor([[3, 0, -1], [0, -1, -1]])
    first, second, _ = (step.log_softmax(1) if normalize else step for step in scores)
    right = [[first[3, 1], second[0, 2]], [first[0, 0], 0]]
    close(model.compute_transition_scores(sequences, scores, paths, **normalize), right)


@mends(PATCH)
def test_one_step_of_one_token():
    close(toys.random_model().compute_transition_scores(torch.tensor([[9, 0]] * 2), (torch.ones(2, 1),)), [[1]] * 2)


def test_near_miss_the_usual_call_counts_no_hit():
    model, scores = toys.random_model(), (torch.randn(1, toys.WORD_COUNT),)
    assert_stands_aside(lambda: model.compute_transition_scores(torch.tensor([[9, 3]]), scores), PATCH)


@pytest.mark.parametrize("scores", [(), (torch.ones(5),)])
def test_near_miss_scores_that_are_no_rows_of_a_step_get_stocks_error(scores):
    def error():
        with pytest.raises((IndexError, RuntimeError)) as caught:
            toys.random_model().compute_transition_scores(torch.tensor([[9, 3], [9, 4]]), scores)
        return str(caught.value)

    assert_stands_aside(error, PATCH)

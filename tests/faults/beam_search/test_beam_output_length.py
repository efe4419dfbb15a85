from genfix import toys
from tests.support import (
    SCORED,
    assert_stands_aside,
    mends,
)

PATCH = "beam-output-length"


def generate(*prompts, **options):
    model = toys.scripted_model(choices={"yes": {"</s>": 5.0, "very": 0.0}, "very": {"very": 9.0}})
    inputs = toys.batch(model, *map(toys.tokens, prompts))
    return model.generate(**inputs, num_beams=2, max_new_tokens=5, length_penalty=0.0, **options)


def test_near_miss_a_batch_mate_runs_to_the_limit():
    assert_stands_aside(
        lambda: generate("yes", "very", eos_token_id=[2], bad_words_ids=[[*toys.tokens("very"), 2]]), PATCH
    )


@mends(PATCH)
def test_the_output_ends_at_eos():
    output = generate("yes", **SCORED)
    assert generate("yes").tolist() == output.sequences.tolist() == [toys.tokens("yes </s>")]
    assert (output.beam_indices >= 0).sum() == 1

import pytest
import torch

from genfix import toys
from tests.support import (
    assert_stands_aside,
    hits_of,
    mends,
    since,
)

PATCH = "assistant-vocabulary"
pytestmark = since("4.52.0")


def sampler(**options):
    """The model says "yes" 88% of the time, and the assistant 12%."""
    model, assistant = (
        toys.scripted_model("yes no yes", choices={":": {"yes": lead, "no": 0.0}}) for lead in (2.0, -2.0)
    )
    model.config.vocab_size += 2
    model.lm_head.weight = torch.nn.Parameter(torch.cat([model.lm_head.weight, model.lm_head.weight[:2]]))
    options |= {"tokenizer": toys.tokenizer(), "assistant_tokenizer": toys.tokenizer(), "max_new_tokens": 2}
    return lambda: toys.answers(model, "one :", assistant_model=toys.as_assistant(assistant), **options)[0].split()[0]


def test_near_miss_an_assistant_with_the_same_vocabulary():
    model, assistant = (toys.as_assistant(toys.random_model(seed=seed)) for seed in (0, 1))
    options = {"assistant_model": assistant, "do_sample": True, "max_new_tokens": 4}
    assert_stands_aside(lambda: toys.answers(model, "one two", **options), PATCH)


@mends(PATCH)
def test_the_samples_follow_the_model_and_not_the_assistant():
    sample = sampler(do_sample=True)
    assert sum(sample() == "yes" for _ in range(30)) > 20


@pytest.mark.parametrize(
    ("extra_words", "asks_to_prune", "prunes", "hits"),
    [([], True, False, 1), ([], False, False, 0), (["zebra"], True, True, 0), (["zebra"], False, False, 0)],
)
def test_the_head_counts_as_pruned_only_if_it_has_lost_a_token(extra_words, asks_to_prune, prunes, hits):
    from transformers.generation.candidate_generator import AssistantToTargetTranslator

    target, own, assistant, made = toys.tokenizer(), toys.tokenizer(), toys.scripted_model(), []
    own.add_tokens(extra_words)
    options = {"assistant_model": assistant, "assistant_prune_lm_head": asks_to_prune}
    assert hits_of(PATCH, lambda: made.append(AssistantToTargetTranslator(target, own, len(target), **options))) == hits
    assert made[0].assistant_prune_lm_head is prunes

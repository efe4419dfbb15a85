"""In every pipeline, a short batch lowers the batch size for good, a second pass over a dataset loses results, and a
peek replays them. In text generation, a batch of empty prompts gives one result. Patched, n inputs give n results,
in order, on every pass; a generator goes on where it was. An empty prompt in a batch starts from `bos_token_id`, as
it does alone. If the model has none, a `ValueError` names the prompt.

Symptom: A pipeline returns fewer results than it got inputs.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ITERATORS, PIPELINE

PATCH = Patch(
    __name__,
    "A pipeline gives n results for n inputs, in order, on every pass.",
    Releases("4.40.0"),
    (
        Target(ITERATORS, "PipelineIterator.__iter__", "start_pass"),
        Target(ITERATORS, "PipelineChunkIterator.__iter__", "start_pass"),
        Target(ITERATORS, "PipelinePackIterator.__iter__", "start_pass"),
        Target(ITERATORS, "PipelineIterator.__next__", "next_item"),
        Target(PIPELINE, "Pipeline.get_iterator", "get_iterator", uses=("batch_size", "forward_params")),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("pipeline-padding-side",),
    keywords=("missing outputs, dropped, skipped",),
    example=Example(
        "results = pipe(dataset_of_four, batch_size=3)\n[len(list(results)), len(list(results))]",
        release="4.57.6",
        stock=[4, 2],
        right=[4, 4],
    ),
)

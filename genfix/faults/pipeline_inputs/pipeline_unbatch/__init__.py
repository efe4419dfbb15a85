"""A dict inside a batch's outputs raises `KeyError: 0`. From 4.52 to 5.22 the text-generation pipeline makes one
whenever you ask for scores with `batch_size` above 1; custom pipelines meet it on every release. Patched, dicts, and
the tuples, lists, arrays and `None` inside them, are cut to each input's own rows. So are tuples of whole-batch
arrays, and arrays with several rows for each input, at the top level. A cache with fewer layers than the batch has
inputs raised too, and is left out.

A list can mean two things. At the top level, one that is as long as the batch has an entry for each input, as in
stock. Inside a dict, that is so unless it holds arrays whose rows divide among the inputs. Use tuples for layers and
steps.

Donut's document pipeline would read the padding of a shorter question as text. Without `pipeline-donut-batch`, a
batch of questions that differ in length raises a `ValueError` there.

Symptom: `KeyError: 0` with `batch_size` above 1.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import ITERATORS

PATCH = Patch(
    __name__,
    "Nested outputs of a batch are cut to each input's own rows.",
    Releases("4.40.0"),
    (
        Target(ITERATORS, "PipelineIterator.__init__", "init_iterator", uses=("infer",)),
        Target(ITERATORS, "PipelineIterator.loader_batch_item", "loader_batch_item"),
    ),
    effect="outputs",
    added_in="0.1.0",
    companions=("pipeline-donut-batch", "pipeline-lost-inputs", "pipeline-metadata", "pipeline-padding-side"),
    upstream=(50209,),
    keywords=("'dict' object has no attribute 'shape'", "'NoneType' object has no attribute 'shape'"),
    example=Example(
        '# _forward returns {"details": {"rank": tensor([10, 11, 20, 21])}} for the batch.\n'
        '[result["details"]["rank"] for result in custom_pipe(["first", "second"], batch_size=2)]',
        release="4.57.6",
        stock="raises KeyError: 0",
        right=[[10, 11], [20, 21]],
    ),
)

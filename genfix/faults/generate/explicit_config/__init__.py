"""A value on a `GenerationConfig` that equals the library's default is replaced by the model's, so
`GenerationConfig(do_sample=False)` can sample. Patched, a value holds if it was passed to the constructor, loaded
from a file, assigned or updated, also in copies and pickles. Unset values and `None` still come from the model, and
saved files do not change. Values that the library filled in are nobody's choice: those of `from_model_config`, and the
defaults in a whole `to_dict()`. In a dump of the model's own config, a value that you changed holds.

genfix can only note values that are set while the patch is on, so apply it before you make configs and pipelines.

Symptom: `GenerationConfig(do_sample=False)` samples, or `temperature=1.0` is ignored.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import CONFIG, GENERATION, PIPELINE_CONSTRUCTOR

PATCH = Patch(
    __name__,
    "A value set on a GenerationConfig holds even when it equals the library's default.",
    Releases("4.50.0", "5.0.0"),
    (
        Target(CONFIG, "GenerationConfig.__init__", "init_config", only_observes=True),
        Target(CONFIG, "GenerationConfig.from_model_config", "from_model_config", only_observes=True),
        Target(CONFIG, "GenerationConfig.__setattr__", "set_attribute", only_observes=True),
        Target(CONFIG, "GenerationConfig.__reduce_ex__", "reduce_config", only_observes=True),
        PIPELINE_CONSTRUCTOR,
        Target(GENERATION, "GenerationMixin._prepare_generation_config", "prepare_config", uses=("generation_config",)),
        Target(
            GENERATION,
            "GenerationMixin._prepare_generated_length",
            "prepare_length",
            uses=("generation_config", "has_default_max_length", "input_ids_length"),
        ),
    ),
    effect="outputs",
    added_in="0.1.0",
    upstream=(41426, 42702),
    keywords=("greedy, not deterministic, random, overridden",),
    example=Example(
        "# Which answers occur in 20 calls? The checkpoint has do_sample=True.\n"
        'generate(":", generation_config=GenerationConfig(do_sample=False))',
        release="4.57.6",
        stock=["no", "yes"],
        right=["yes"],
    ),
)

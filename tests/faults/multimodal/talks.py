"""Calls of models that see or hear, and their oracle: each row alone, in one pass with no cache.

In a row, a negative number stands for a picture or a sound. To a shrunk architecture, -3 is a large one and -4 a video.
"""

import pytest
import torch
import transformers

from genfix.toys.multimodal_calls import encoded, padded, spelled
from tests.faults.caches.calls import CACHE
from tests.support import SCORED, as_subclass, close
from tools.search.models.inputs import family_of
from tools.search.models.media import FAMILIES
from tools.search.models.media_architectures import SHRUNK
from tools.search.models.toys import toy

SYSTEM, FIRST, TWO = [5, 33, 25], [5, 9, -1, 14], [5, -1, 7, -3, 11]
TEXT_TURN, PICTURE_TURN = [15, 22, 7], [15, -2, 22]
BEAMS, SAMPLES = {"num_beams": 2, "num_return_sequences": 2}, {"do_sample": True, "top_k": 5, "num_return_sequences": 2}
_STEPS = 3


def models(*names):
    """A test for each of these that the release has. A name with an underscore is that of an architecture."""
    known = (next((full for full in (name, f"{name} with media") if full in FAMILIES | SHRUNK), None) for name in names)
    return pytest.mark.parametrize("name", list(filter(None, known)))


def or_its_error(function, *args, **kwargs):
    """The call's result or its error, for a near miss on which some releases of stock raise."""
    try:
        return function(*args, **kwargs)
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        return repr(error)


class Talk:
    def __init__(self, name):
        self.name, self.family, self.model = name, family_of({"model": name}), toy(name)
        self.model.generation_config.update(eos_token_id=99, cache_implementation=None)

    def inputs(self, *rows, after=()):
        """Without the pictures of `after`, which is the start of the rows."""
        start = len(spelled(self.family, after))
        return encoded(self.family, padded([spelled(self.family, row) for row in rows], "left"), pictures_from=start)

    def generate(self, *rows, after=(), **options):
        return self.model.generate(**{**self.inputs(*rows, after=after), "max_new_tokens": _STEPS, **SCORED, **options})

    def cache_of(self, *rows, **options):
        """The limit leaves room in a cache of fixed size, and the criterion ends the call at once."""
        stop = transformers.StoppingCriteriaList([lambda ids, *_, **__: torch.ones(len(ids), dtype=torch.bool)])
        return {CACHE: self.generate(*rows, max_new_tokens=40, stopping_criteria=stop, **options)[CACHE]}

    @torch.no_grad()
    def forward_cache_of(self, row):
        return {CACHE: self.model(**self.inputs(row), use_cache=True)[CACHE]}

    def check(self, *rows, **options):
        torch.manual_seed(0)
        return self.judge(rows, self.generate(*rows, output_logits=True, **options))

    def judge(self, rows, output):
        steps = len(output.logits)
        for index, sequence in enumerate(output.sequences):
            sources = output.beam_indices[index] if "beam_indices" in output else [index] * steps
            logits = torch.stack([step[source] for step, source in zip(output.logits, sources, strict=False)])
            row = rows[index * len(rows) // len(output.sequences)] + sequence[-steps:-1].tolist()
            inputs = self.family.for_the_oracle(self.inputs(row), steps - 1)
            close(logits, toy(self.name)(**inputs, use_cache=False).logits[0, -steps:], 1e-3)
        return output

    def edit_inputs(self, edit):
        """Makes the model one of a user's subclass, which passes the inputs of each pass through `edit`."""

        def prepare(model, *args, attention_mask=None, **kwargs):
            stock = super(type(model), model).prepare_inputs_for_generation
            return edit(stock(*args, attention_mask=attention_mask, **kwargs))

        as_subclass(self.model, prepare_inputs_for_generation=prepare)
        return self

    def use_own_attention(self, monkeypatch):
        """As with flash attention, genfix cannot know which masks such a function takes."""
        functions = transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS
        monkeypatch.setitem(getattr(functions, "_local_mapping", functions), "own", functions["sdpa"])
        self.model.config.text_config._attn_implementation = "own"
        return self

    def beside_other_passes(self, row):
        """An option of generate() that runs the model on this row at each step, and checks that it is undisturbed."""
        inputs = self.inputs(row)
        right = toy(self.name)(**inputs, use_cache=False).logits

        def meanwhile(_, scores):
            output = self.model(**inputs, use_cache=False)
            close(output.logits, right)
            assert output.get(CACHE) is None
            return scores

        return {"logits_processor": transformers.LogitsProcessorList([meanwhile])}

    def count_work(self):
        """Lists that gain the size of each batch that the vision tower gets, and the width of each pass that ends."""
        pictures, widths = [], []
        tower = next(part for part in self.model.modules() if isinstance(part, torch.nn.Conv2d | torch.nn.Conv3d))
        tower.register_forward_hook(lambda _, __, output: pictures.append(len(output)))
        self.model.register_forward_hook(
            lambda _, __, call, ___: widths.append(call["input_ids"].shape[1]), with_kwargs=True
        )
        return pictures, widths

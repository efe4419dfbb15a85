"""What the pickles hold beside genfix's and transformers' objects, and how they are used."""

from pathlib import Path

import transformers

RELEASED = Path(__file__).parent / "released"
PICKLES = RELEASED / f"transformers-{transformers.__version__}.pickle.xz"
PICKLES_0_2_0 = PICKLES.with_name(f"0.2.0-{PICKLES.name}")


def allowed_tokens(batch_id, sequence):
    return [5 + batch_id, 9 + len(sequence)]


def use(thing, arguments):
    """A pipeline's records, or a processor's scores."""
    if isinstance(thing, transformers.Pipeline):
        return thing(arguments, do_sample=False, max_new_tokens=8)
    return thing(*arguments)

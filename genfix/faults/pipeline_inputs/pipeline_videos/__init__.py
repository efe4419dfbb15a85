"""The any-to-any pipeline passes its `videos` to the processor under a name that no processor reads, so the model does
not see them. Patched, the processor gets them.

Symptom: The any-to-any pipeline ignores `videos`.
"""

from genfix.support.pipelines.targets import ANY_TO_ANY, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "The any-to-any pipeline passes on its videos.",
    Releases("5.0.0", "5.15.0"),
    on((ANY_TO_ANY,), "preprocess", "preprocess", releases=None),
    effect="outputs",
    added_in="0.2.1",
    upstream=(47074,),
    example=Example(
        'any_to_any(text="the sky", videos=["clip"])  # What does the processor get as its videos?',
        release="5.5.4",
        stock=None,
        right=["clip"],
    ),
)

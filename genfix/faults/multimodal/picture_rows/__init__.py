"""With beams or several samples, a row that has several pictures, tiles or sounds silently gets them in the wrong
places, or gets another row's. From 5.19 that is left for sounds, for GLM-4V, and beside a cache. Qwen3-VL raises on a
video. Patched, each beam and sample has its own row's.

A batch stays as stock has it if its placeholders do not show which row has which pictures, as with LLaVA-NeXT's
pictures of different sizes side by side before 5.18.

Symptom: Beams or several samples give wrong text for a prompt with two pictures or sounds.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "Beams and samples keep each row's own pictures, tiles, frames and sounds.",
    Releases("4.49.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin.generate", "generate", releases=Releases("4.57.0", "5.0.0")),
        Target(
            GENERATION,
            "GenerationMixin._expand_inputs_for_generation",
            "expand_inputs",
            uses=("expand_size", "input_ids"),
            releases=Releases("5.18.0"),
        ),
    ),
    not_covered=Gap(
        Releases("4.40.0", "4.49.0"), "It is tested only from 4.49, and earlier releases may have the fault."
    ),
    effect="outputs",
    added_in="0.2.1",
    companions=("beam-done-mask", "beam-pad-fill", "beam-sample-order"),
    upstream=(37900, 42089),
    keywords=(
        "num_beams, num_return_sequences, multiple images, audio, video, VLM, multimodal",
        "split_with_sizes expects split_sizes to sum exactly",
    ),
    example=Example(
        'generate("<sound> and <sound> is", do_sample=True, top_k=1, num_return_sequences=2)[0]',
        release="4.57.6",
        stock="sky sea sky sky no",
        right="sky sky sky sky sky",
    ),
)

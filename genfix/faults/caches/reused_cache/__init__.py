"""A `DynamicCache` that holds the start of the prompt raises with beams or several samples, and from 5.3 silently
changes the text of prompt lookup and assistant models. One that holds the whole prompt raises, or from 5.3 silently
changes the text. Patched, a decoder-only model writes what it does without the cache.

The prompt includes the cached tokens, and the cache has a row for each input. The call fills it as before, and leaves
it with a row for each beam or sample: pass a `copy.deepcopy` to keep the original.

From 5.3, a `ValueError` takes the place of other text where the cache is longer than the prompt, or holds all of it and
cannot give its last token back (a static cache, a full sliding window). Cache all but the last token.
Before 4.53, a call that can pass the window of Gemma 2 or a model like it stays as stock has it.

Symptom: A cached prompt raises with beams or samples, or changes the text.
"""

from genfix.faults.beams import beam_pad_fill
from genfix.faults.generation import assisted_stop, cross_attention_mask, stop_strings_tokenizer
from genfix.faults.loops import loops_without_drafts
from genfix.faults.modules import GENERATION
from genfix.faults.record import Gap, Patch, Releases, Target

PATCH = Patch(
    __name__,
    "A cache that holds the prompt, or its start, gives the same text with beams, samples and drafts.",
    Releases("4.42.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "decode_with_drafts", uses=("generation_config",)),
        Target(
            GENERATION,
            "GenerationMixin.prepare_inputs_for_generation",
            "prepare_inputs",
            uses=("next_sequence_length",),
            releases=Releases("5.3.0"),
        ),
    ),
    not_covered=Gap(Releases("4.40.0", "4.42.0"), "A cache can be neither cropped nor repeated before 4.42."),
    around=(assisted_stop.PATCH, beam_pad_fill.PATCH, stop_strings_tokenizer.PATCH, cross_attention_mask.PATCH),
)

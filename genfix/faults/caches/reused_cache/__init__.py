"""A `DynamicCache` that holds the start of the prompt raises with beams or several samples, and from 5.3 silently
changes the text of prompt lookup and assistant models. One that holds the whole prompt raises, or from 5.3 silently
changes the text. Patched, a decoder-only model writes what it does without the cache.

The prompt includes the cached tokens, and the cache has a row for each input. The call fills it as before, and leaves
it with a row for each beam or sample: pass a `copy.deepcopy` to keep the original.

A `ValueError` names the cause where the cache is longer than the prompt, or holds all of it and cannot give its last
token back (a full sliding window, Mllama's picture, a static cache with drafts or a window). Cache all but the last
token. A call that ends with its first token may be right beside a longer cache, and then gets no error.

As many ids as are cached may also be new tokens, so the patch checks up to 64 of them against the cache, in the
first attention layer. It cannot check with `synced_gpus` or in training mode, and there takes them for the whole
prompt.

Stock's error stands where a second fault lies behind it:

- a picture after the cached tokens, or a Qwen-VL cache after another call, if `picture-after-cache` or
  `picture-positions` is off;
- several new tokens on PaliGemma, and on GIT before 5.3;
- a soft prompt, with more than one new token;
- before 4.53, a call that can pass the window of Gemma 2 or a model like it.

Symptom: A cached prompt raises with beams or samples, or changes the text.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "A cache that holds the prompt, or its start, gives the same text with beams, samples and drafts.",
    Releases("4.41.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding", uses=("generation_config",)),
        Target(
            GENERATION,
            "GenerationMixin.prepare_inputs_for_generation",
            "prepare_inputs",
            uses=("next_sequence_length",),
            releases=Releases("5.3.0"),
        ),
        Target(GENERATION, "GenerationMixin._dola_decoding", "dola_decoding", releases=Releases("4.43.0", "4.56.0")),
        Target(GENERATION, "_split_model_outputs", "split_model_outputs", releases=Releases("5.3.0")),
    ),
    not_covered=Gap(Releases("4.40.0", "4.41.0"), "On 4.40, the decoding loops do not get the options of the call."),
    effect="outputs",
    added_in="0.2.0",
    companions=(
        "assisted-stop",
        "beam-done-mask",
        "beam-pad-fill",
        "beam-sample-order",
        "chunked-prefill",
        "guidance-rows",
        "picture-after-cache",
        "picture-chunks",
        "picture-history",
        "picture-positions",
        "picture-rows",
        "recurrent-beams",
        "sliding-window-drafts",
    ),
    upstream=(36151,),
    keywords=(
        "past_key_values, KV cache, prefix caching, system prompt, num_return_sequences",
        "index -1 is out of bounds for dimension 0 with size 0",
        "cannot reshape tensor of 0 elements into shape",
        "Sizes of tensors must match except in dimension 2. Expected size 1 but got size 2",
    ),
    example=Example(
        "generate(prompt, past_key_values=cache_of_its_start, num_beams=2)",
        release="4.57.6",
        stock="raises RuntimeError: Sizes of tensors must match except in dimension 2",
        right="is is is is is <pad>",
    ),
)

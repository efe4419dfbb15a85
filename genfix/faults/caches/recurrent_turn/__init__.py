"""Models with recurrent or convolution layers silently forget their state when several tokens meet a filled cache: in
a second turn, with `prefill_chunk_size`, or with drafts. Jamba, Zamba, Mamba, Falcon Mamba and RecurrentGemma do so
on every release; LFM2, Zamba2 and Nemotron-H to 5.14; Bamba, Falcon-H1, Granite hybrid and Mamba 2 to 5.12; Qwen3-Next,
Qwen3.5 and OLMo hybrid to 5.6. On 5.25 nearly all of them keep a rejected draft. On 4.54 and 4.55.0, Jamba, Bamba and
Granite hybrid forget at every step. From 5.25, Mamba and Falcon Mamba misread even one new token of a padded batch.
Patched, they write what they do without a cache.

If the new tokens are at most 1/32 of the cached ones, or the call lacks the earlier pictures, they are fed one at a
time. That takes the whole prompt as ids, with no padding or picture in the turn, and no `synced_gpus`. Otherwise, and
always on RecurrentGemma, the whole prompt is read again into your cache. If the call lacks a part of it, a `ValueError`
asks for that, and the cache stays as it was. Chunks and drafts are not used. Where stock refuses drafts, it still does.
Before 5.25 a pure Mamba's cache does not know its length: it is corrected from 5.0, if `generate()` returned that very
object and the prompt begins with the tokens of that call.

Symptom: Jamba or another hybrid model forgets the chat in its second turn.
"""

from genfix.support.record import Example, Gap, Patch, Releases, Target
from genfix.support.targets import CACHES, GENERATION, loops_without_drafts

PATCH = Patch(
    __name__,
    "A recurrent or hybrid model remembers its cache in a second turn, with chunks and with drafts.",
    Releases("4.42.0"),
    (
        *loops_without_drafts("decode"),
        Target(GENERATION, "GenerationMixin._assisted_decoding", "assisted_decoding", uses=("generation_config",)),
        Target(CACHES, "Cache.__len__", "cache_len", releases=Releases("4.54.0", "4.55.4")),
    ),
    not_covered=Gap(
        Releases("4.40.0", "4.42.0"), "A second turn raises before 4.42. Pass the whole chat and no cache."
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=("chunked-prefill", "recurrent-beams"),
    upstream=(45513, 46032, 46084, 46098, 46741, 46937, 47086),
    keywords=(
        "past_key_values, cache_params, KV cache, multi-turn conversation, history",
        "Cannot use prefill chunking without a cache",
    ),
    example=Example(
        "jamba.generate(whole_chat, past_key_values=first_turn.past_key_values)",
        release="4.57.6",
        stock="very </s> </s> five </s> blue",
        right="<pad> no sea deep maybe very",
    ),
)

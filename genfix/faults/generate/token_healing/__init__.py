"""`token_healing=True` raises if the tokenizer has no BOS token (Qwen), no pad token (GPT-2) or, before 4.57, no
unknown token. It also raises on most words with a SentencePiece tokenizer, and on every prompt before 4.46.

Where stock raises, each prompt's last token now gives way to the likeliest token that begins with its text. As on
stock, the prompt's own token has a head start of one logit. The rest of the prompt stays, with its special tokens and
padding, and so does a prompt that ends in a special token. An encoder-decoder raises a `ValueError`.

Where stock's healing does not raise, it stays. It encodes the prompt again, without a chat's special tokens.

Symptom: `token_healing=True` raises.
"""

from genfix.support.record import Example, Patch, Releases, Target
from genfix.support.targets import GENERATION

PATCH = Patch(
    __name__,
    "token_healing works with any tokenizer and prompt.",
    Releases("4.42.0"),
    (Target(GENERATION, "GenerationMixin.heal_tokens", "heal_tokens"),),
    effect="crashes",
    added_in="0.2.0",
    upstream=(33827, 33931, 36210, 36211, 40906),
    keywords=("Asking to pad but the tokenizer does not have a padding token",),
    example=Example(
        'generate("yes ", token_healing=True, tokenizer=tokenizer_without_bos)',
        release="4.57.6",
        stock="raises TypeError: where() received an invalid combination of arguments",
        right="yes no !",
    ),
)

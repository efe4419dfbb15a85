"""`logprob_threshold` raises without a `temperature`, or if it comes from the generation config, and
`no_speech_threshold` raises without it. Patched, no temperature means greedy, and the config's threshold holds. Without
`logprob_threshold`, a window is skipped on its probability of silence alone, as in OpenAI's Whisper.

Symptom: `logprob_threshold` or `no_speech_threshold` raises.
"""

from genfix.faults.record import Patch, Releases
from genfix.faults.speech.targets import in_whisper

PATCH = Patch(
    __name__,
    "Each of Whisper's thresholds works alone, from the call or the config.",
    Releases("4.40.0"),
    (
        in_whisper("_need_fallback", "index", "logits_processor", "generation_config", "temperature"),
        in_whisper("_set_return_outputs", "logprob_threshold", "generation_config"),
    ),
)

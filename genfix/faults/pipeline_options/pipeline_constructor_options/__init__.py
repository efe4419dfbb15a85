"""The image-text and text-to-audio pipelines lose the constructor's `generate_kwargs` and `forward_params`, in every
call or in one that gives any such option. Any-to-any also loses `return_full_text` and `generation_mode`. Patched, each
holds unless the call gives that very option, or does not go with it, as a streamer does not with beams. A call with a
`generation_config` takes none of the constructor's.

Symptom: The constructor's `generate_kwargs` or `forward_params` have no effect.
"""

from genfix.support.pipelines.targets import AUDIO, MULTIMODAL_CHATS, on
from genfix.support.record import Example, Patch, Releases

PATCH = Patch(
    __name__,
    "The constructor's options hold in the image-text and text-to-audio pipelines.",
    Releases("4.40.0"),
    (
        *on((*MULTIMODAL_CHATS, AUDIO), "_sanitize_parameters", "sanitize_parameters"),
        *on((*MULTIMODAL_CHATS, AUDIO), "_forward", "forward"),
    ),
    effect="outputs",
    added_in="0.2.0",
    companions=(
        "pipeline-caller-arguments",
        "pipeline-candidate-rows",
        "pipeline-dict-output",
        "pipeline-max-length",
        "pipeline-stop-strings",
    ),
    example=Example(
        '# Which speaker is heard?\npipeline("text-to-audio", vits, forward_params={"speaker_id": 1})("yes")',
        release="4.57.6",
        stock=None,
        right=1,
    ),
)

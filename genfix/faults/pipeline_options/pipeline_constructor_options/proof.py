from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates


@demonstrates("a voice speaks as the speaker that its constructor was given", True)
def speaker_of_the_constructor() -> bool:
    second = {"forward_params": {"speaker_id": 1}}
    spoken, right = pipeline_toys.voice(**second)("yes"), pipeline_toys.voice()("yes", **second)
    return bool(spoken["audio"].tolist() == right["audio"].tolist())

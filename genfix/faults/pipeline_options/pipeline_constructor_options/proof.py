from genfix.toys import pipelines as pipeline_toys
from genfix.toys.demonstration import demonstrates


@demonstrates("the speaker that is heard, where the constructor was given speaker 1", 1)
def speaker_of_the_constructor() -> int | None:
    voices = [pipeline_toys.voice()("yes", forward_params={"speaker_id": n})["audio"].tolist() for n in range(2)]
    spoken = pipeline_toys.voice(forward_params={"speaker_id": 1})("yes")["audio"].tolist()
    return voices.index(spoken) if spoken in voices else None

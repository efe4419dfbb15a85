from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates


@demonstrates("a voice gives audio", True)
def speaks() -> bool:
    return bool(pipeline_toys.voice()("yes")["audio"].size)

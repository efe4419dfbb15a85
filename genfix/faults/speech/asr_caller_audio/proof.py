from genfix.toys import speech as speech_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.speech import recording, transcribe


@demonstrates("the keys of an audio dict after a call", ["array", "sampling_rate"])
def keys_stay() -> list[str]:
    audio = {"array": recording(1, the=0), "sampling_rate": speech_toys.RATE}
    transcribe(audio, chunk_length_s=30)
    return list(audio)

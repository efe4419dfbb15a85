from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.vision import chat, picture

_TWO = {"num_beams": 2, "num_return_sequences": 2, "max_new_tokens": 3}


@demonstrates("the captions for each of two pictures in a batch", [2, 2], needs=("PIL",))
def captions() -> list[int]:
    return list(map(len, vision_toys.captions()([picture(0), picture(1)], batch_size=2, generate_kwargs=dict(_TWO))))


@demonstrates("the answers to each of two chats in a batch", [2, 2], needs=("PIL",))
def image_text() -> list[int]:
    return list(map(len, vision_toys.image_text()(text=[chat(0), chat(1)], batch_size=2, generate_kwargs=dict(_TWO))))

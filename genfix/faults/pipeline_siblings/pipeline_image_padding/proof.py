from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.pipeline_toys import QUESTIONS, chat, picture, texts


@demonstrates("four chats, padded on the right, get the answers that they get alone", True, needs=("PIL",))
def image_text() -> bool:
    pipe = pipeline_toys.image_text(side="right")
    batched, alone = (texts(pipe(text=list(map(chat, range(4))), max_new_tokens=5, batch_size=size)) for size in (4, 1))
    return bool(batched == alone)


@demonstrates("BLIP answers a short question beside a long one as it does alone", True, needs=("PIL",))
def visual_questions() -> bool:
    pipe = pipeline_toys.visual_questions({"max_new_tokens": 6}, max_new_tokens=6)
    questions = [{"image": picture(0), "question": text} for text in ("yes", "no", "sky", " ".join(QUESTIONS * 2))]
    return bool(pipe(questions, batch_size=4) == pipe(questions, batch_size=1))

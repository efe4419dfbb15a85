from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.pipeline_toys import asked


@demonstrates("Donut answers two questions in a batch as it does each alone", True, needs=("PIL",))
def two_lengths() -> bool:
    pipe = pipeline_toys.documents({"max_new_tokens": 5}, max_new_tokens=5)
    return bool(pipe([asked(0), asked(1)], batch_size=2) == pipe([asked(0), asked(1)], batch_size=1))

from typing import Any

from genfix.verify import pipeline_toys
from genfix.verify.demonstration import demonstrates
from genfix.verify.pipeline_toys import chat, texts


@demonstrates('how an answer begins that was started with "maybe"', "maybe", needs=("PIL",))
def prefill() -> Any:
    messages = [*chat(0), {"role": "assistant", "content": "maybe"}]
    return texts(pipeline_toys.image_text()(text=messages, max_new_tokens=2))[0][:5]

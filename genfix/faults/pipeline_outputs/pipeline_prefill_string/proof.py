from typing import Any

from genfix.toys import vision as vision_toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import texts
from genfix.toys.vision import chat


@demonstrates('how an answer begins that was started with "maybe"', "maybe", needs=("PIL",))
def prefill() -> Any:
    messages = [*chat(0), {"role": "assistant", "content": "maybe"}]
    return texts(vision_toys.image_text()(text=messages, max_new_tokens=2))[0][:5]

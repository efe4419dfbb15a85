from typing import Any

import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import texts


@demonstrates("the answers to two chats from a Dataset", ["!", "."])
def chats_from_a_dataset() -> Any:
    pipe = toys.pipeline(toys.scripted_model("yes !", "no ."), chat_template="{{ messages[0].content }}")
    chats: Any = [[{"role": "user", "content": word}] for word in ("yes", "no")]
    results = pipe(torch.utils.data.Subset(chats, range(2)), do_sample=False, max_new_tokens=1)
    return [texts(records[0]) for records in results]

import torch

from genfix import toys
from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("a sample, with an assistant whose head lacks the model's spare rows", "two three four")
def sampled() -> str:
    require("4.50")
    model, assistant = (toys.scripted_model("one two three four") for _ in range(2))
    model.config.vocab_size += 2
    model.lm_head.weight = torch.nn.Parameter(torch.nn.functional.pad(model.lm_head.weight, (0, 0, 0, 2)))
    tokenizers = {"tokenizer": toys.tokenizer(), "assistant_tokenizer": toys.tokenizer()}
    drafting = {"assistant_model": toys.as_assistant(assistant), **tokenizers}
    with torch.random.fork_rng(devices=[]):
        return toys.answers(model, "one", do_sample=True, max_new_tokens=3, **drafting)[0]

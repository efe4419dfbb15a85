"""lm-eval's requests to SmolLM2, two at a time and one by one."""

import json

from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM

PROMPTS = [
    "Thank you, goodbye!",
    "A long time ago, in a small town beside the sea, on the day of the fair, there lived",
]
model = HFLM("HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu", batch_size=2, dtype="float32")


def ask(kind, prompts, argument):
    return getattr(model, kind)([Instance(kind, {}, (prompt, argument), 0) for prompt in prompts])


plain = {"until": ["<|im_end|>"], "max_gen_toks": 10, "do_sample": False}
penalised = {**plain, "repetition_penalty": 1.5}
found = {
    "likelihoods": ask("loglikelihood", PROMPTS, " a man"),
    "greedy": ask("generate_until", PROMPTS, plain),
    "penalised": ask("generate_until", PROMPTS, penalised),
    "penalised alone": [ask("generate_until", [prompt], penalised)[0] for prompt in PROMPTS],
}
print(json.dumps(found))

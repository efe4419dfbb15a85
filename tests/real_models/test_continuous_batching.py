import copy

import genfix
from genfix.toys import batching
from tests.faults.continuous_batching.runs import on_the_cpu
from tests.real_models.published import SMOLLM, WEEK, model_of, tokenizer_of


@on_the_cpu
def test_a_chat_model_with_two_eos_tokens_answers_as_it_does_alone():
    model, tokenizer = copy.deepcopy(model_of(SMOLLM)), tokenizer_of(SMOLLM)
    chats = [[{"role": "user", "content": text}] for text in (WEEK, "What is 2 + 2?", "Name the capital of France.")]
    prompts = [
        tokenizer.encode(tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True))
        for chat in chats
    ]
    options = {"max_new_tokens": 24, "eos_token_id": tokenizer.convert_tokens_to_ids(["<|endoftext|>", "<|im_end|>"])}
    right = batching.alone(model, prompts, **options)
    assert min(map(len, right)) < options["max_new_tokens"]
    with genfix.patched():
        assert batching.tokens_by_request(batching.in_one_batch(model, prompts, **options)) == right

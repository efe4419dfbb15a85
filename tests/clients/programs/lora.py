"""A LoRA adapter on distilgpt2, with a padded batch."""

import json

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

NAME = "distilbert/distilgpt2"
torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(NAME, pad_token="<|endoftext|>", padding_side="left")
base = AutoModelForCausalLM.from_pretrained(NAME)
base.generation_config = GenerationConfig(do_sample=True, eos_token_id=50256, pad_token_id=50256)
model = get_peft_model(base, LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, lora_alpha=1)).eval()


def answers(**options):
    batch = tokenizer(["The sky is", "My favourite thing about the sea is"], padding=True, return_tensors="pt")
    return tokenizer.batch_decode(model.generate(**batch, max_new_tokens=8, **options), skip_special_tokens=True)


config = GenerationConfig(do_sample=False)
print(
    json.dumps(
        {"sampled": answers(), "greedy": answers(do_sample=False), "by config": answers(generation_config=config)}
    )
)

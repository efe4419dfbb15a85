"""One step of TRL's GRPO, on a checkpoint whose own sampling values differ from the trainer's."""

import json

import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, GPT2Config
from trl import GRPOConfig, GRPOTrainer

torch.manual_seed(0)
model = AutoModelForCausalLM.from_config(GPT2Config(n_layer=1, n_embd=16, n_head=2, initializer_range=1.0))
model.generation_config = GenerationConfig(do_sample=True, temperature=0.6, top_p=0.9, pad_token_id=50256)
model.save_pretrained("policy")
tokenizer = AutoTokenizer.from_pretrained("distilbert/distilgpt2", pad_token="<|endoftext|>")


def reward(completions, **_):
    return [float(len(completion)) for completion in completions]


arguments = GRPOConfig(
    temperature=1.0,
    top_p=1.0,
    max_steps=1,
    num_generations=2,
    max_completion_length=4,
    per_device_train_batch_size=2,
    gradient_checkpointing=False,
    learning_rate=0.01,
    save_strategy="no",
    report_to=[],
    use_cpu=True,
    bf16=False,
)
prompts = Dataset.from_dict({"prompt": ["The sky is"] * 2})
trainer = GRPOTrainer("policy", reward, arguments, prompts, processing_class=tokenizer)
build, used = trainer.model._get_logits_processor, {}


def note(generation_config, **others):
    used.update(temperature=generation_config.temperature, top_p=generation_config.top_p)
    return build(generation_config=generation_config, **others)


trainer.model._get_logits_processor = note
trainer.train()
print(json.dumps({"sampling": used, "weights": sum(p.abs().sum().item() for p in trainer.model.parameters())}))

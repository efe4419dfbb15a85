"""Published models, downloaded once and loaded once."""

from functools import cache

import torch
import transformers

GPT2 = "openai-community/gpt2"
DISTILGPT2 = "distilbert/distilgpt2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
T5 = "google-t5/t5-small"
FLAN = "google/flan-t5-small"
WEEK, DRAGON = "How many days are in a week?", "Write a long story about a dragon."


@cache
def tokenizer_of(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, padding_side="right" if "t5" in name else "left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return tokenizer


@cache
def model_of(name):
    family = transformers.AutoModelForSeq2SeqLM if "t5" in name else transformers.AutoModelForCausalLM
    model = family.from_pretrained(name).to(torch.float32).eval()
    model.generation_config.pad_token_id = tokenizer_of(name).pad_token_id
    return model


def generate(name, prompts, **options):
    return model_of(name).generate(**tokenizer_of(name)(prompts, padding=True, return_tensors="pt"), **options)


def texts(name, prompts, **options):
    return tokenizer_of(name).batch_decode(generate(name, prompts, **options), skip_special_tokens=True)


def pipeline_of(name):
    return transformers.pipeline("text-generation", model_of(name), tokenizer=tokenizer_of(name), device="cpu")

"""langchain-huggingface around a pipeline that was asked not to sample."""

import json

import torch
from langchain_huggingface import HuggingFacePipeline
from transformers import pipeline

PROMPT = "The sky is"
torch.manual_seed(0)
pipe = pipeline("text-generation", "openai-community/gpt2", do_sample=False, max_new_tokens=8)
llm = HuggingFacePipeline(pipeline=pipe)
ids = pipe.model.generate(**pipe.tokenizer(PROMPT, return_tensors="pt"), do_sample=False, max_new_tokens=8)
print(json.dumps({"greedy": pipe.tokenizer.decode(ids[0]), "answers": [llm.invoke(PROMPT) for _ in range(3)]}))

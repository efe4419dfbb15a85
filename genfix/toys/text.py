"""Real transformers models and a real tokenizer, small enough to build in milliseconds."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from genfix.toys.demonstration import NotInThisRelease

PAD, BOS, EOS = 0, 1, 2
_WORDS = "the sky is blue green sea and very deep yes no maybe one two three four five STOP"
_PIECES = ["<pad>", "<s>", "</s>", "<unk>", "▁", *(f"▁{word}" for word in _WORDS.split()), *".,:!abcdef"]
_BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
VOCABULARY = {piece: index for index, piece in enumerate(_PIECES + _BYTES)}
WORD_COUNT = len(_PIECES)


def token(name: str) -> int:
    """The id of a word, such as "sky", or of any other piece."""
    return VOCABULARY[f"▁{name}" if f"▁{name}" in VOCABULARY else name]


def tokens(text: str) -> list[int]:
    return [token(name) for name in text.split()]


def spell(ids: Any) -> str:
    pieces = _PIECES + _BYTES
    return " ".join(pieces[index].lstrip("▁") if index >= 0 else str(index) for index in map(int, ids))


def tokenizer(**options: Any) -> Any:
    """In the style of Llama 2: decoding drops a leading space, and unknown characters become bytes."""
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in VOCABULARY], 3, True))
    backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    backend.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    defaults = {
        "pad_token": "<pad>",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "padding_side": "left",
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
    }
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **{**defaults, **options})


def scripted_model(
    *lines: str, choices: Mapping[str, Mapping[str, float]] | None = None, eos: int | None = EOS, pad: int = PAD
) -> Any:
    """A Llama that goes by its last token alone.

    In each of `lines`, a token is all but sure to be followed by the next. `choices` gives logits.
    """
    size = len(VOCABULARY) + len(VOCABULARY) % 2
    logits = torch.full((size, size), -20.0)
    for line in lines:
        for current, following in pairwise(tokens(line)):
            logits[current, following] = 20.0
    for name, options in (choices or {}).items():
        for option, logit in options.items():
            logits[token(name), token(option)] = logit

    shape = {"hidden_size": size, "intermediate_size": 1, "num_hidden_layers": 1, "num_attention_heads": 1}
    ids = {"bos_token_id": BOS, "eos_token_id": eos, "pad_token_id": pad}
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=size, **shape, **ids))
    # With a silent layer, no norm and an identity for a head, a token's embedding is its row of logits.
    model.model.norm = torch.nn.Identity()
    for parameter in model.requires_grad_(False).parameters():
        parameter.zero_()
    model.get_input_embeddings().weight.copy_(logits)
    model.get_output_embeddings().weight.fill_diagonal_(1)
    return model.eval()


def random_model(kind: str = "gpt2", *, seed: int = 0, eos: int | None = EOS, pad: int = PAD, layers: int = 1) -> Any:
    """A "gpt2", "llama", "t5" or "bart" over the tokenizer's words, with weights large enough to be decisive."""
    shared = {"vocab_size": WORD_COUNT, "bos_token_id": BOS, "eos_token_id": eos, "pad_token_id": pad}
    shared |= {"hidden_size": 16, "num_attention_heads": 2}
    if kind == "gpt2":
        config = transformers.GPT2Config(n_layer=layers, n_positions=128, **shared)
    elif kind == "llama":
        config = transformers.LlamaConfig(num_hidden_layers=layers, intermediate_size=16, **shared)
    elif kind == "t5":
        config = transformers.T5Config(num_layers=layers, d_kv=8, d_ff=16, decoder_start_token_id=pad, **shared)
    else:
        sizes = {"layers": layers, "ffn_dim": 16, "attention_heads": 2}
        sides = {f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()}
        config = transformers.BartConfig(decoder_start_token_id=BOS, forced_eos_token_id=None, **sides, **shared)
    family = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    with torch.random.fork_rng(devices=[]):
        model = family.from_config(config, attn_implementation="eager").requires_grad_(False)
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        if parameter.dim() > 1:
            parameter.normal_(std=0.5, generator=generator)
    return model.eval()


def batch(model: Any, *prompts: list[int]) -> dict[str, torch.Tensor]:
    """Inputs padded on the side that the model expects."""
    width = max(map(len, prompts))
    ids = torch.full((len(prompts), width), model.config.pad_token_id)
    mask = torch.zeros_like(ids)
    for row, prompt in enumerate(prompts):
        text = slice(len(prompt)) if model.config.is_encoder_decoder else slice(width - len(prompt), None)
        ids[row, text], mask[row, text] = torch.tensor(prompt), 1
    return {"input_ids": ids, "attention_mask": mask}


def answers(model: Any, *prompts: str, **options: Any) -> list[str]:
    """The new tokens of each returned sequence, through its first EOS."""
    inputs = batch(model, *map(tokens, prompts))
    rows = model.generate(**inputs, **options)[:, inputs["input_ids"].shape[1] :].tolist()
    return [spell(row[: row.index(EOS) + 1] if EOS in row else row) for row in rows]


def stop_string(text: str) -> dict[str, Any]:
    if not hasattr(transformers.GenerationConfig(), "stop_strings"):
        raise NotInThisRelease("this release has no stop_strings")
    return {"stop_strings": [text], "tokenizer": tokenizer()}


def pipeline(model: Any, **tokenizer_options: Any) -> Any:
    return transformers.pipeline("text-generation", model, tokenizer=tokenizer(**tokenizer_options), device="cpu")


def completion(prompt: str, script: str, **options: Any) -> Any:
    """The pipeline's text from a model that follows `script`."""
    (record,) = pipeline(scripted_model(script))(prompt, do_sample=False, max_new_tokens=8, **options)
    return record["generated_text"]


def streamed(text: str, **options: Any) -> str:
    """What a text streamer gives out for the tokens of `text`."""
    streamer = transformers.TextIteratorStreamer(tokenizer(), **options)
    for step in torch.tensor(streamer.tokenizer.encode(text))[:, None]:
        streamer.put(step)
    streamer.end()
    return "".join(streamer)


def as_assistant(model: Any) -> Any:
    """The model, set to draft without a confidence threshold, which stock would tune with scikit-learn."""
    model.generation_config.assistant_confidence_threshold = 0
    return model

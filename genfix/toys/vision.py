"""The pipelines that take images, on tiny real models. They need pillow."""

from typing import Any

import torch
import transformers

from genfix import toys
from genfix.toys.pipelines import QUESTIONS, SMALL_SIZES, make, require, restrict_to_words, seeded_model

_VISION_SIZES = {"image_size": 8, "patch_size": 4, **SMALL_SIZES}
_SQUARE = {"size": {"height": 8, "width": 8}}
_IMAGE = "<unk>"  # It marks a picture's place in a prompt.
_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %} {{ message.content }}{% else %}"
    "{% for part in message.content %}{{ '<unk>' if part.type == 'image' else ' ' + part.text }}{% endfor %}"
    "{% endif %}{% endfor %}{% if add_generation_prompt %}:{% endif %}"
)
_TAGS = ["<s_docvqa>", "<s_question>", "</s_question>", "<s_answer>", "</s_answer>"]


def picture(seed: int) -> Any:
    from PIL import Image

    pixels = torch.randint(256, (8, 8, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))
    return Image.fromarray(pixels.numpy())


def chat(index: int) -> list[dict[str, Any]]:
    parts = [{"type": "image", "image": picture(index)}, {"type": "text", "text": QUESTIONS[index % 2]}]
    return [{"role": "user", "content": parts}]


def asked(index: int) -> dict[str, Any]:
    return {"image": picture(index), "question": QUESTIONS[index % 2]}


def image_text(
    task: str = "image-text-to-text", checkpoint_options: Any = (), side: str = "left", **options: Any
) -> Any:
    require("5.0" if task == "any-to-any" else "4.47")
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**_VISION_SIZES),
        text_config=transformers.LlamaConfig(vocab_size=toys.WORD_COUNT, pad_token_id=toys.PAD, **SMALL_SIZES),
        image_token_index=toys.token(_IMAGE),
        vision_feature_layer=-1,
        image_seq_length=4,
    )
    model = restrict_to_words(
        seeded_model(transformers.LlavaForConditionalGeneration, config), **dict(checkpoint_options)
    )
    model.input_modalities = ("text",)  # Any-to-any would ask for torchvision, which this processor does not use.
    processor = transformers.LlavaProcessor(
        image_processor=transformers.CLIPImageProcessor(size={"shortest_edge": 8}, crop_size=_SQUARE["size"]),
        tokenizer=toys.tokenizer(padding_side=side, unk_token=_IMAGE),
        patch_size=4,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=_TEMPLATE,
        image_token=_IMAGE,
    )
    return make(task, model, processor=processor, **options)


def _vision_encoder_decoder_pipeline(
    task: str, encoder_config: Any, tokenizer: Any, size: int, checkpoint_options: Any, options: Any
) -> Any:
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "decoder_attention_heads": 2}
    roles = {"is_decoder": True, "is_encoder_decoder": False, "add_cross_attention": True, "tie_word_embeddings": False}
    decoder_config = transformers.BartConfig(
        vocab_size=size, decoder_ffn_dim=16, forced_eos_token_id=None, **sizes, **roles
    )
    parts = {
        "encoder": seeded_model(transformers.AutoModel.from_config, encoder_config),
        "decoder": seeded_model(transformers.BartForCausalLM, decoder_config),
    }
    model = seeded_model(transformers.VisionEncoderDecoderModel, **parts)
    restrict_to_words(model, decoder_start_token_id=toys.BOS, **checkpoint_options)
    return make(task, model, tokenizer=tokenizer, image_processor=transformers.ViTImageProcessor(**_SQUARE), **options)


def captions(checkpoint_options: Any = (), **options: Any) -> Any:
    require("4.40", "5.0")
    encoder_config, tokenizer = transformers.ViTConfig(**_VISION_SIZES), toys.tokenizer(padding_side="right")
    return _vision_encoder_decoder_pipeline(
        "image-to-text", encoder_config, tokenizer, toys.WORD_COUNT, dict(checkpoint_options), options
    )


def documents(checkpoint_options: Any = (), **options: Any) -> Any:
    """A Donut, each of whose answers is some words and the closing tag."""
    tokenizer = toys.tokenizer(padding_side="right")
    tokenizer.add_tokens(_TAGS)
    closing = len(tokenizer) - 1
    encoder_config = transformers.DonutSwinConfig(
        image_size=8, patch_size=4, embed_dim=16, depths=[1], num_heads=[2], window_size=2
    )
    suppressed = [*range(5), *range(toys.WORD_COUNT, closing)]
    checkpoint_options = {"forced_eos_token_id": closing, "suppress_tokens": suppressed, **dict(checkpoint_options)}
    return _vision_encoder_decoder_pipeline(
        "document-question-answering", encoder_config, tokenizer, closing + 1, checkpoint_options, options
    )


def visual_questions(checkpoint_options: Any = (), **options: Any) -> Any:
    require("4.40", "5.3")
    ids = {"bos_token_id": toys.BOS, "sep_token_id": toys.EOS, "pad_token_id": toys.PAD}
    text = {"vocab_size": toys.WORD_COUNT, "encoder_hidden_size": 16, **ids, **SMALL_SIZES}
    model = seeded_model(
        transformers.BlipForQuestionAnswering, transformers.BlipConfig(text_config=text, vision_config=_VISION_SIZES)
    )
    for part in (model, model.text_decoder):
        restrict_to_words(part, **dict(checkpoint_options))
    parts = {
        "tokenizer": toys.tokenizer(padding_side="right"),
        "image_processor": transformers.BlipImageProcessor(**_SQUARE),
    }
    return make("visual-question-answering", model, **parts, **options)


def with_a_record_of_videos(pipeline: Any) -> list[Any]:
    """Makes the pipeline's processor one that takes `videos`, and returns the list to which it adds them."""
    seen: list[Any] = []
    plain: Any = type(pipeline.processor)

    def process(self: Any, videos: Any = None, **inputs: Any) -> Any:
        seen.append(videos)
        return plain.__call__(self, text=inputs["text"], images=inputs.get("images"), return_tensors="pt")

    pipeline.processor.__class__ = type(plain.__name__, (plain,), {"__call__": process})
    return seen

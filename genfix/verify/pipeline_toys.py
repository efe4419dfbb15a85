"""The pipelines beside text generation, on tiny real models. Those with pictures need pillow."""

from typing import Any

import torch
import transformers

from genfix.faults.installed import is_before
from genfix.verify import toys
from genfix.verify.demonstration import NotInThisRelease

QUESTIONS = ("the sky", "is the sea very deep")
_SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
_EYES = {"image_size": 8, "patch_size": 4, **_SMALL}
_SQUARE = {"size": {"height": 8, "width": 8}}
_IMAGE = "<unk>"  # It marks a picture's place in a prompt.
_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %} {{ message.content }}{% else %}"
    "{% for part in message.content %}{{ '<unk>' if part.type == 'image' else ' ' + part.text }}{% endfor %}"
    "{% endif %}{% endfor %}{% if add_generation_prompt %}:{% endif %}"
)
_TAGS = ["<s_docvqa>", "<s_question>", "</s_question>", "<s_answer>", "</s_answer>"]


def require(first: str, before: str = "99") -> None:
    if is_before(first) or not is_before(before):
        raise NotInThisRelease("this release has no such pipeline or option")


def built(model_class: Any, *args: Any, seed: int = 0, spread: float = 0.5, **kwargs: Any) -> Any:
    """With weights that are large enough for every input to matter."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        model = model_class(*args, **kwargs).requires_grad_(False).eval()
        for parameter in model.parameters():
            if parameter.dim() > 1:
                parameter.normal_(std=spread)
    return model


def make(task: str, model: Any, **options: Any) -> Any:
    return transformers.pipeline(task, model, device="cpu", **options)


def picture(seed: int) -> Any:
    from PIL import Image

    pixels = torch.randint(256, (8, 8, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(seed))
    return Image.fromarray(pixels.numpy())


def chat(index: int) -> list[dict[str, Any]]:
    parts = [{"type": "image", "image": picture(index)}, {"type": "text", "text": QUESTIONS[index % 2]}]
    return [{"role": "user", "content": parts}]


def asked(index: int) -> dict[str, Any]:
    return {"image": picture(index), "question": QUESTIONS[index % 2]}


def texts(records: Any) -> Any:
    """The new text of each record, in the same nesting."""
    if isinstance(records, list):
        return [texts(record) for record in records]
    text = next(value for name, value in records.items() if name.endswith(("answer", "_text")) and name != "input_text")
    return (text if isinstance(text, str) else text[-1]["content"]).strip()


def _saying_words(model: Any, **standing: Any) -> Any:
    ids = {"bos_token_id": toys.BOS, "eos_token_id": toys.EOS, "pad_token_id": toys.PAD}
    model.generation_config.update(**{"suppress_tokens": list(range(5)), **ids, **standing})
    return model


def text_to_text(task: str = "text2text-generation", standing: Any = (), **options: Any) -> Any:
    """`standing` is what the checkpoint's generation config says, here and below."""
    require("4.40", "5.0")
    model = _saying_words(toys.random_model("t5", seed=3), **dict(standing))
    return make(task, model, tokenizer=toys.tokenizer(padding_side="right"), **options)


def image_text(task: str = "image-text-to-text", standing: Any = (), side: str = "left", **options: Any) -> Any:
    require("5.0" if task == "any-to-any" else "4.47")
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(**_EYES),
        text_config=transformers.LlamaConfig(vocab_size=toys.WORD_COUNT, pad_token_id=toys.PAD, **_SMALL),
        image_token_index=toys.token(_IMAGE),
        vision_feature_layer=-1,
        image_seq_length=4,
    )
    model = _saying_words(built(transformers.LlavaForConditionalGeneration, config), **dict(standing))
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


def _reading_pictures(task: str, eyes: Any, tokenizer: Any, size: int, standing: Any, options: Any) -> Any:
    sizes = {"d_model": 16, "encoder_layers": 1, "decoder_layers": 1, "decoder_attention_heads": 2}
    roles = {"is_decoder": True, "is_encoder_decoder": False, "add_cross_attention": True, "tie_word_embeddings": False}
    mouth = transformers.BartConfig(vocab_size=size, decoder_ffn_dim=16, forced_eos_token_id=None, **sizes, **roles)
    parts = {
        "encoder": built(transformers.AutoModel.from_config, eyes),
        "decoder": built(transformers.BartForCausalLM, mouth),
    }
    model = built(transformers.VisionEncoderDecoderModel, **parts)
    _saying_words(model, decoder_start_token_id=toys.BOS, **standing)
    return make(task, model, tokenizer=tokenizer, image_processor=transformers.ViTImageProcessor(**_SQUARE), **options)


def captions(standing: Any = (), **options: Any) -> Any:
    require("4.40", "5.0")
    eyes, tokenizer = transformers.ViTConfig(**_EYES), toys.tokenizer(padding_side="right")
    return _reading_pictures("image-to-text", eyes, tokenizer, toys.WORD_COUNT, dict(standing), options)


def documents(standing: Any = (), **options: Any) -> Any:
    """A Donut, each of whose answers is some words and the closing tag."""
    tokenizer = toys.tokenizer(padding_side="right")
    tokenizer.add_tokens(_TAGS)
    closing = len(tokenizer) - 1
    eyes = transformers.DonutSwinConfig(
        image_size=8, patch_size=4, embed_dim=16, depths=[1], num_heads=[2], window_size=2
    )
    unsaid = [*range(5), *range(toys.WORD_COUNT, closing)]
    standing = {"forced_eos_token_id": closing, "suppress_tokens": unsaid, **dict(standing)}
    return _reading_pictures("document-question-answering", eyes, tokenizer, closing + 1, standing, options)


def visual_questions(standing: Any = (), **options: Any) -> Any:
    require("4.40", "5.3")
    ids = {"bos_token_id": toys.BOS, "sep_token_id": toys.EOS, "pad_token_id": toys.PAD}
    text = {"vocab_size": toys.WORD_COUNT, "encoder_hidden_size": 16, **ids, **_SMALL}
    model = built(transformers.BlipForQuestionAnswering, transformers.BlipConfig(text_config=text, vision_config=_EYES))
    for speaker in (model, model.text_decoder):
        _saying_words(speaker, **dict(standing))
    parts = {
        "tokenizer": toys.tokenizer(padding_side="right"),
        "image_processor": transformers.BlipImageProcessor(**_SQUARE),
    }
    return make("visual-question-answering", model, **parts, **options)


def voice(**options: Any) -> Any:
    """A VITS with two speakers and no noise."""
    layers = ("prior_encoder_num_flows", "prior_encoder_num_wavenet_layers", "posterior_encoder_num_wavenet_layers")
    widths = ("ffn_dim", "flow_size", "spectrogram_bins", "upsample_initial_channel", "speaker_embedding_size")
    config = transformers.VitsConfig(
        vocab_size=toys.WORD_COUNT,
        **{**_SMALL, **dict.fromkeys(layers, 1), **dict.fromkeys(widths, 8), "duration_predictor_filter_channels": 8},
        upsample_rates=[2],
        upsample_kernel_sizes=[4],
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1]],
        use_stochastic_duration_prediction=False,
        noise_scale=0.0,
        num_speakers=2,
    )
    model = built(transformers.VitsModel, config, spread=0.2)
    return make("text-to-audio", model, tokenizer=toys.tokenizer(padding_side="right"), **options)

"""The pipelines beside text generation, on tiny real models. Those with pictures need pillow."""

from typing import Any

import torch
import transformers

from genfix import toys
from genfix.support.versions import is_within
from genfix.toys.demonstration import NotInThisRelease

QUESTIONS = ("the sky", "is the sea very deep")
SMALL_SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}


def require(first: str, before: str = "99") -> None:
    if not is_within(first, before):
        raise NotInThisRelease("this release has no such pipeline or option")


def seeded_model(model_class: Any, *args: Any, seed: int = 0, spread: float = 0.5, **kwargs: Any) -> Any:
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


def texts(records: Any) -> Any:
    """The new text of each record, in the same nesting."""
    if isinstance(records, list):
        return [texts(record) for record in records]
    text = next(value for name, value in records.items() if name.endswith(("answer", "_text")) and name != "input_text")
    return (text if isinstance(text, str) else text[-1]["content"]).strip()


def restrict_to_words(model: Any, **checkpoint_options: Any) -> Any:
    ids = {"bos_token_id": toys.BOS, "eos_token_id": toys.EOS, "pad_token_id": toys.PAD}
    model.generation_config.update(**{"suppress_tokens": list(range(5)), **ids, **checkpoint_options})
    return model


def text_to_text(task: str = "text2text-generation", checkpoint_options: Any = (), **options: Any) -> Any:
    """`checkpoint_options` is what the checkpoint's generation config says, here and below."""
    require("4.40", "5.0")
    model = restrict_to_words(toys.random_model("t5", seed=3), **dict(checkpoint_options))
    return make(task, model, tokenizer=toys.tokenizer(padding_side="right"), **options)


def voice(**options: Any) -> Any:
    """A VITS with two speakers and no noise."""
    layers = ("prior_encoder_num_flows", "prior_encoder_num_wavenet_layers", "posterior_encoder_num_wavenet_layers")
    widths = ("ffn_dim", "flow_size", "spectrogram_bins", "upsample_initial_channel", "speaker_embedding_size")
    config = transformers.VitsConfig(
        vocab_size=toys.WORD_COUNT,
        **{
            **SMALL_SIZES,
            **dict.fromkeys(layers, 1),
            **dict.fromkeys(widths, 8),
            "duration_predictor_filter_channels": 8,
        },
        upsample_rates=[2],
        upsample_kernel_sizes=[4],
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1]],
        use_stochastic_duration_prediction=False,
        noise_scale=0.0,
        num_speakers=2,
    )
    model = seeded_model(transformers.VitsModel, config, spread=0.2)
    return make("text-to-audio", model, tokenizer=toys.tokenizer(padding_side="right"), **options)

"""Toys of the models that the text-to-audio pipeline runs through generate()."""

import pytest
import torch
import transformers

from genfix import toys
from genfix.toys.pipelines import make, seeded_model
from tests.support import needs

SPEAKING = ["pipeline-audio-tokens"]  # the patch without which one release gives no audio at all
stock_speaks = pytest.mark.skipif(needs(SPEAKING[0]), reason="on this release, stock raises at every call")


def music_model():
    codec = {"hidden_size": 8, "num_filters": 2, "upsampling_ratios": [2], "codebook_size": 16, "codebook_dim": 8}
    layers = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "ffn_dim": 8, "num_codebooks": 1}
    ids = {"pad_token_id": 16, "bos_token_id": 16}
    parts = {
        "text_encoder": toys.random_model("t5").config,
        "audio_encoder": transformers.EncodecConfig(**codec, sampling_rate=200, target_bandwidths=[1.0]),
        "decoder": transformers.MusicgenDecoderConfig(vocab_size=16, **layers, **ids),
    }
    config = transformers.MusicgenConfig(**{name: part.to_dict() for name, part in parts.items()})
    model = seeded_model(transformers.MusicgenForConditionalGeneration, config)
    for name, buffer in model.audio_encoder.named_buffers():
        if name.endswith(".embed"):
            buffer.normal_(generator=torch.Generator().manual_seed(0))
    model.generation_config.update(decoder_start_token_id=16, max_length=9, do_sample=False, **ids)
    return model


def music(model=None, **options):
    return make("text-to-audio", model or music_model(), tokenizer=toys.tokenizer(padding_side="right"), **options)


def music_alone(text, model=None, **options):
    return (model or music_model()).generate(**toys.tokenizer()([text], return_tensors="pt"), **options).flatten()


def speech_t5():
    """It speaks for longer the longer the text is."""
    sides = {
        f"{side}_{name}": 2 for side in ("encoder", "decoder") for name in ("layers", "attention_heads", "ffn_dim")
    }
    nets = {"speech_decoder_prenet_units": 4, "speech_decoder_postnet_units": 4, "speech_decoder_postnet_layers": 1}
    sizes = {"vocab_size": toys.WORD_COUNT, "hidden_size": 8, "num_mel_bins": 4, "speaker_embedding_dim": 4}
    model = seeded_model(transformers.SpeechT5ForTextToSpeech, transformers.SpeechT5Config(**sides, **nets, **sizes))
    prenet = model.speecht5.decoder.prenet
    prenet._consistent_dropout = lambda inputs, _: inputs  # It is random even in evaluation.
    vocoder = transformers.SpeechT5HifiGanConfig(
        model_in_dim=4,
        upsample_initial_channel=4,
        upsample_rates=[2],
        upsample_kernel_sizes=[4],
        resblock_kernel_sizes=[3],
        resblock_dilation_sizes=[[1]],
    )
    vocoder = seeded_model(transformers.SpeechT5HifiGan, vocoder, spread=0.2)
    return transformers.TextToAudioPipeline(model, toys.tokenizer(padding_side="right"), vocoder=vocoder, device="cpu")

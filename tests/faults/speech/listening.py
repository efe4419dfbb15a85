"""Recordings whose words and times are known, and a CTC model that must stay as it is."""

import json
import tempfile
from pathlib import Path

import transformers

from genfix.toys.pipelines import make, seeded_model
from genfix.toys.speech import recording

ENGLISH, FRENCH = {"the": 0, "sky": 2}, {"mer": 1, "bleue": 3}
LONG = {"the": 1, "sky": 20, "shines": 35}
# The patches for what any call, and any threshold, meets on some release.
BASICS = ["asr-num-frames", "whisper-no-speech-input"]
BATCHING = [*BASICS, "asr-long-batch"]


def clips():
    return [recording(4, **ENGLISH), recording(5, **FRENCH)]


def said(words):
    return "".join(f" {word}" for word in words)


def true_timeline(words):
    return [[word, start, start + 1] for word, start in words.items()]


def texts(results):
    return [result["text"] for result in results]


def ctc():
    layers = {"conv_dim": (4, 4), "conv_stride": (20, 16), "conv_kernel": (20, 16), "num_hidden_layers": 1}
    sizes = {"hidden_size": 4, "intermediate_size": 4, "num_attention_heads": 1, "num_conv_pos_embedding_groups": 1}
    model = seeded_model(transformers.Wav2Vec2ForCTC, transformers.Wav2Vec2Config(vocab_size=6, **layers, **sizes))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "vocab.json")).write_text(
            json.dumps({"<pad>": 0, "<unk>": 1, "|": 2, "a": 3, "b": 4, "c": 5})
        )
        tokenizer = transformers.Wav2Vec2CTCTokenizer(str(path))
    ears = transformers.Wav2Vec2FeatureExtractor()
    return make("automatic-speech-recognition", model, tokenizer=tokenizer, feature_extractor=ears)


def static(whisper):
    whisper.config.num_hidden_layers = whisper.config.decoder_layers  # Some releases size the cache by this.
    whisper.generation_config.cache_implementation = "static"
    return whisper


def for_english(whisper):
    """Its prompt is the start token alone, so the first step gives both the chance of silence and a time stamp."""
    config = whisper.generation_config
    opening = [*config.lang_to_id.values(), config.no_timestamps_token_id - 1]
    config.is_multilingual = False
    del config.lang_to_id, config.task_to_id

    def offer_a_stamp(_, __, logits):
        logits[..., config.no_timestamps_token_id + 1][logits[..., opening].amax(-1) >= 10] = 9

    whisper.proj_out.register_forward_hook(offer_a_stamp)
    return whisper

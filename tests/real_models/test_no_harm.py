"""Models that bring their own generate(), or wrap it, give what stock gives where no fault applies."""

import copy

import pytest
import torch
import transformers

from genfix.cli import main
from tests.real_models.published import DISTILGPT2, SMOLLM, generate, model_of, tokenizer_of
from tests.support import SCORED, assert_same_as_stock, since

WHISPER = "openai/whisper-tiny"


@pytest.mark.parametrize("beams", [1, 2])
def test_whisper_with_timestamps(beams):
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER).eval()
    seconds = torch.arange(32_000) / 16_000
    sound = (torch.sin(1400 * seconds + 40 * torch.sin(9 * seconds)) * torch.sin(7 * seconds)).numpy()
    features = transformers.WhisperFeatureExtractor()(sound, sampling_rate=16_000, return_tensors="pt").input_features
    options = {"num_beams": beams, "return_timestamps": True, "language": "en", "max_new_tokens": 8}
    assert_same_as_stock(lambda: model.generate(features, **options))


@since("4.45.0")
@pytest.mark.parametrize("mode", [{}, {"num_beams": 2}, {"do_sample": True}])
def test_a_lora_model(mode):
    import peft

    config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, fan_in_fan_out=True)
    inputs = tokenizer_of(DISTILGPT2)(["Hi", "The capital of France is"], padding=True, return_tensors="pt")

    def adapt_and_generate():
        model = peft.get_peft_model(copy.deepcopy(model_of(DISTILGPT2)), config).eval()
        return model.generate(**inputs, max_new_tokens=5, **mode, **SCORED)

    assert_same_as_stock(adapt_and_generate)


def test_a_static_cache():
    options = {"cache_implementation": "static", "max_new_tokens": 4, **SCORED}
    assert_same_as_stock(lambda: generate(SMOLLM, ["Hi", "The capital of France is"], **options))


def test_the_doctor_takes_no_rounding_for_a_fault():
    assert main(["doctor", "--model", SMOLLM, "--dtype", "bfloat16"]) == 0

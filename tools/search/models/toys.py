"""Builds any of the search's models by its name, once, and gives each run a copy with no state from the last."""

from functools import lru_cache

import torch
import transformers

from genfix import toys
from genfix.toys.caches import made_decisive, without_compilation
from tests.support import within
from tools.search.models.architectures import shrunk
from tools.search.models.layouts import TEXT, text_config
from tools.search.models.media import FAMILIES
from tools.search.models.media_architectures import SHRUNK
from tools.search.outcomes import NotRunnable

ENCODER_DECODERS = ("t5", "bart", "t5 with a deeper decoder")
NARROW_HEAD = "llama with a narrow head"
ADAPTERS = ("lora", "soft prompt", "prefix") if within("4.49.0") else ()


@torch.no_grad()
def _with_a_long_memory(model):
    """An untrained recurrent layer forgets a token within two steps, so a lost state would not show."""
    for name, rates in model.named_parameters():
        if name.endswith("A_log"):
            rates -= 3
    return model


FINISHING_STEPS = [made_decisive, _with_a_long_memory]  # `nox -s agree` adds one.


@lru_cache(96)
def _built(name, seed, attention, dtype):
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            model = _build(name, seed, attention)
            for step in FINISHING_STEPS:
                model = step(model)
            return model.double() if dtype == "float64" else model
    except Exception as error:
        return NotRunnable(f"{name}: {error!r}")


def _build(name, seed, attention):
    if family := (FAMILIES | SHRUNK).get(name):
        return family.model()
    if name == NARROW_HEAD:
        model = _build("llama", seed, attention)
        model.lm_head = torch.nn.Linear(model.lm_head.in_features, 24, bias=False)
        return model
    if name == ENCODER_DECODERS[2]:
        config = toys.random_model("t5").config
        config.num_decoder_layers = 2
        return transformers.T5ForConditionalGeneration(config)
    if name in TEXT:
        chosen = {} if attention == "the default" else {"attn_implementation": attention}
        return transformers.AutoModelForCausalLM.from_config(text_config(name), **chosen)
    return toys.random_model(name, seed=seed) if name in ENCODER_DECODERS else shrunk(name)


def twin_of(model):
    """A copy that shares the weights. `copy.deepcopy` would take longer than the call that it is made for."""
    twins = {}

    def twin(part):
        if id(part) not in twins:
            twins[id(part)] = made = object.__new__(type(part))
            vars(made).update({name: own(value) for name, value in vars(part).items()})
            if isinstance(part, torch.nn.Module):
                made._modules.update({name: twin(child) for name, child in part._modules.items() if child is not None})
        return twins[id(part)]

    def own(value):
        if isinstance(value, transformers.PretrainedConfig | transformers.GenerationConfig):
            return twin(value)
        return value.copy() if isinstance(value, dict | set) else value

    return twin(model)


def toy(name, seed=0, attention="eager", dtype="float32"):
    """`attention` is for the layouts in `TEXT`. The other models have the release's default, which is mostly SDPA."""
    if isinstance(model := _built(name, seed, attention, dtype), NotRunnable):
        raise NotRunnable(*model.args)
    return without_compilation(twin_of(model))


def toy_of(program, seed=0):
    return toy(program["model"], seed, **program.get("loading", {}))


def adapted(model, adapter):
    if adapter is None:
        return model
    import peft

    task = {"task_type": "CAUSAL_LM"}
    configs = {
        "lora": lambda: peft.LoraConfig(r=1, target_modules=r".*\.(v_proj|c_attn)", init_lora_weights=False, **task),
        "soft prompt": lambda: peft.PromptTuningConfig(num_virtual_tokens=2, **task),
        "prefix": lambda: peft.PrefixTuningConfig(num_virtual_tokens=2, **task),
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return peft.get_peft_model(model, configs[adapter]()).eval()

"""Loads the user's model from the Hub or a folder, which may be that of a PEFT adapter."""

import importlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from genfix.engine.problems import UsageError, one_line
from genfix.interface import patched
from genfix.support.versions import is_before


class Checkpoint(NamedTuple):
    name: str
    device: str
    dtype: str | None
    trust_remote_code: bool

    def model(self, *, for_the_doctor: bool = False, with_pictures: bool = False) -> Any:
        try:
            device = torch.empty(0, device=self.device).device
        except Exception as error:
            raise UsageError(f"cannot use --device {self.device}: {one_line(error):.200}") from None
        with self._loading() as options:
            base = self._base_of_the_adapter()
            family = _picture_family() if with_pictures else self._family(base or self.name, options, for_the_doctor)
            if self.dtype is not None:
                key = "torch_dtype" if is_before("4.56") else "dtype"
                options[key] = self.dtype if self.dtype == "auto" else getattr(torch, self.dtype)
            model = family.from_pretrained(base or self.name, **options)
            return (model if base is None else self._with_the_adapter(model)).eval().to(device)

    def tokenizer(self) -> Any:
        with self._loading() as options:
            base = self._base_of_the_adapter()
            self._family(base or self.name, options, for_the_doctor=False)  # Its errors say more.
            # An adapter has a tokenizer only if its training saved one.
            lenient = {"_raise_exceptions_for_missing_entries": False}
            has_its_own = base is None or transformers.utils.cached_file(self.name, "tokenizer_config.json", **lenient)
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(self.name if has_its_own else base, **options)
            except Exception as error:
                raise OSError(f"its tokenizer is missing or unreadable ({one_line(error)})") from None
            if len(tokenizer) <= len(tokenizer.all_special_ids):  # From 5.0, missing files give an empty vocabulary.
                raise OSError("its tokenizer is missing")
            return tokenizer

    def picture_processor(self) -> Any:
        """The processor of a vision-language model. None for another model, and for one that runs as a text model."""
        with self._loading() as options:
            name = self._base_of_the_adapter() or self.name
            config = transformers.AutoConfig.from_pretrained(name, **options)
            if config.is_encoder_decoder or type(config) not in _picture_family()._model_mapping:
                return None
            try:
                processor = transformers.AutoProcessor.from_pretrained(name, **options)
                if not all(hasattr(processor, part) for part in ("image_processor", "tokenizer")):
                    raise OSError("it has no part for pictures")
            except Exception as error:
                if type(config) in transformers.AutoModelForCausalLM._model_mapping:
                    return None
                raise OSError(
                    f"its processor is missing or unreadable ({one_line(error):.120}); run your own code with "
                    "`genfix compare module:function PROMPTS`"
                ) from None
            return processor

    def _base_of_the_adapter(self) -> str | None:
        if (path := transformers.utils.find_adapter_config_file(self.name)) is None:
            return None
        if not (base := json.loads(Path(path).read_bytes()).get("base_model_name_or_path")):
            raise UsageError(f"cannot load the adapter {self.name}: its adapter_config.json names no base model")
        return str(base)

    def _family(self, name: str, options: dict[str, Any], for_the_doctor: bool) -> Any:
        config = transformers.AutoConfig.from_pretrained(name, **options)
        if for_the_doctor and config.model_type == "whisper":
            return transformers.AutoModelForSpeechSeq2Seq
        family = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        if type(config) not in family._model_mapping and family.__name__ not in getattr(config, "auto_map", ()):
            taken = "text models, vision-language models and Whisper" if for_the_doctor else "text models"
            raise UsageError(
                f"{self.name} is a {config.model_type} model, and this command takes only {taken}; "
                "run your own code with `genfix compare module:function PROMPTS`"
            )
        return family

    def _with_the_adapter(self, model: Any) -> Any:
        try:
            peft = importlib.import_module("peft")
        except ImportError as error:
            raise UsageError(
                f"{self.name} is a PEFT adapter, and peft cannot be imported: {one_line(error):.200}"
            ) from None
        # PEFT saves the model's methods. If those are genfix's entries, they follow each later switch.
        with patched():
            return peft.PeftModel.from_pretrained(model, self.name)

    @contextmanager
    def _loading(self) -> Iterator[dict[str, Any]]:
        if self.name.startswith((".", "/", "~")) and not Path(self.name).is_dir():
            raise UsageError(f"cannot load the model {self.name}: there is no such folder")
        try:
            yield {"trust_remote_code": self.trust_remote_code}
        except UsageError:
            raise
        except Exception as error:
            needs_flag = "trust_remote_code" in str(error) and not self.trust_remote_code
            cause = "it has code of its own; pass --trust-remote-code" if needs_flag else f"{one_line(error):.300}"
            raise UsageError(f"cannot load the model {self.name}: {cause}") from None


def _picture_family() -> Any:
    return getattr(transformers, "AutoModelForVision2Seq" if is_before("4.46") else "AutoModelForImageTextToText")

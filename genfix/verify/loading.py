"""Loads the user's model from the Hub or a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers

from genfix.engine.problems import UsageError, one_line
from genfix.support.versions import is_before


class Checkpoint(NamedTuple):
    name: str
    device: str
    dtype: str | None
    trust_remote_code: bool

    def model(self) -> Any:
        try:
            device = torch.empty(0, device=self.device).device
        except Exception as error:
            raise UsageError(f"cannot use --device {self.device}: {one_line(error):.200}") from None
        with self._loading() as options:
            has_an_encoder = transformers.AutoConfig.from_pretrained(self.name, **options).is_encoder_decoder
            if self.dtype is not None:
                key = "torch_dtype" if is_before("4.56") else "dtype"
                options[key] = self.dtype if self.dtype == "auto" else getattr(torch, self.dtype)
            family = transformers.AutoModelForSeq2SeqLM if has_an_encoder else transformers.AutoModelForCausalLM
            return family.from_pretrained(self.name, **options).eval().to(device)

    def tokenizer(self) -> Any:
        with self._loading() as options:
            transformers.AutoConfig.from_pretrained(self.name, **options)  # Its errors say more.
            try:
                tokenizer = transformers.AutoTokenizer.from_pretrained(self.name, **options)
            except Exception as error:
                raise OSError(f"its tokenizer is missing or unreadable ({one_line(error)})") from None
            if len(tokenizer) <= len(tokenizer.all_special_ids):  # From 5.0, missing files give an empty vocabulary.
                raise OSError("its tokenizer is missing")
            return tokenizer

    @contextmanager
    def _loading(self) -> Iterator[dict[str, Any]]:
        if self.name.startswith((".", "/", "~")) and not Path(self.name).is_dir():
            raise UsageError(f"cannot load the model {self.name}: there is no such folder")
        try:
            yield {"trust_remote_code": self.trust_remote_code}
        except Exception as error:
            needs_flag = "trust_remote_code" in str(error) and not self.trust_remote_code
            cause = "it has code of its own; pass --trust-remote-code" if needs_flag else f"{one_line(error):.300}"
            raise UsageError(f"cannot load the model {self.name}: {cause}") from None

"""`_get_logits_processor` reads a watermark's vocabulary size from the model's config, and not from its text config."""

from typing import Any

from genfix.support.default_processors import is_guided
from genfix.support.hits import hit
from genfix.support.ownership import Stock, runs_only_transformers
from genfix.support.prompt_faults import call_has_a_second_fault
from genfix.support.proxies import shallow_replace


def get_logits_processor(stock: Stock, self: Any, /, **call: Any) -> Any:
    options = call["generation_config"]
    if options.watermarking_config is None or hasattr(self.config, "vocab_size"):
        return stock(self, **call)
    # The processor for guidance would keep the copy as its model.
    if is_guided(options) or not runs_only_transformers(stock, self):
        return stock(self, **call)
    if call_has_a_second_fault(self, call):
        return stock(self, **call)
    hit(__name__)
    config = shallow_replace(self.config, vocab_size=self.config.get_text_config().vocab_size)
    return stock(shallow_replace(self, config=config), **call)

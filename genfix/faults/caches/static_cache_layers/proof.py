import transformers

from genfix.toys.demonstration import demonstrates
from genfix.toys.pipelines import require


@demonstrates("the layers of a static cache, for a model of two that shares none", 2)
def layers() -> int:
    require("4.56")
    config = transformers.LlamaConfig(num_hidden_layers=2, num_kv_shared_layers=0)
    return len(transformers.StaticCache(config, max_cache_len=8).layers)

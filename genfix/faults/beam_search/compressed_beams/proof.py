from genfix.toys.caches import beam_score_gap, compressed_config
from genfix.toys.demonstration import demonstrates


@demonstrates("the largest gap between a DeepSeek V4's beam score and that of one pass over the beam", 0.0)
def deepseek_v4() -> float:
    return beam_score_gap(compressed_config())

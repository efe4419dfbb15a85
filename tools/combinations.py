"""`nox -s combinations`: every set of up to three options that may change only the speed, on five kinds of model.

The oracle is one forward pass over each returned row alone, with no padding and no cache.
"""

import argparse
import sys
import warnings
from collections import Counter
from itertools import combinations

import transformers

import genfix
from tests.faults.caches.calls import KINDS, OPTIONS, assert_as_without_a_cache, model_of

EXCLUSIVE = [{"lookup", "assistant"}, {"prefix", "whole"}, {"beams", "samples"}]


def verdict(model, options):
    try:
        assert_as_without_a_cache(model, *options)
    except AssertionError:
        return "silently wrong", ""
    except Exception as error:
        return "raises", f"{error!r:.100}"
    return "right", ""


def main():
    parser = argparse.ArgumentParser("nox -s combinations --")
    parser.add_argument("--kinds", default=",".join(KINDS))
    parser.add_argument("--stock", action="store_true", help="with no patch")
    parser.add_argument("--errors", action="store_true", help="also list those that raise")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    genfix.apply(only=[] if arguments.stock else None)
    sets = [s for size in range(4) for s in combinations(OPTIONS, size) if not any(e <= set(s) for e in EXCLUSIVE)]
    counts = Counter()
    for kind in arguments.kinds.split(","):
        for options in sets:
            found, error = verdict(model_of(kind), options)
            if found == "silently wrong" and not arguments.stock:
                with genfix.patched(only=[]):
                    on_stock, _ = verdict(model_of(kind), options)
                found += "" if on_stock == found else f", where stock {on_stock.replace('right', 'is right')}"
            counts[found] += 1
            if found.startswith("silently") or (error and arguments.errors):
                print(f"{kind}: {' + '.join(options) or 'no option'}: {found} {error}")
    print(f"transformers {transformers.__version__}:", ", ".join(f"{n} {found}" for found, n in sorted(counts.items())))
    return any(found.startswith("silently") for found in counts)


if __name__ == "__main__":
    sys.exit(main())

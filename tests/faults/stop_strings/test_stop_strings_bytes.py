import unicodedata

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import genfix
from genfix import toys
from genfix.faults.stop_strings.stop_strings_bytes.fix import _one_character_per_byte, init_criteria
from tests.support import assert_same_as_stock, assert_stands_aside, hits_of, mends, needs, only_where_needed, since

PATCH = "stop-strings-bytes"
pytestmark = since("4.41.0")


def byte_level_tokenizer():
    # The merges make tokens that begin or end inside a character: " " + E4, and 82 + "x".
    merges = [("Ġ", "ä"), ("Ĥ", "x")]
    pieces = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, merges))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend)


def test_near_miss_ascii_stop_strings_get_stocks_own_tables():
    assert_same_as_stock(lambda: transformers.StopStringCriteria(toys.tokenizer(), ["sky is"]).embedding_vec)


@pytest.mark.skipif(not needs(PATCH), reason="upstream's fix asks for bytes")
def test_near_miss_a_subclass_that_cleans_the_vocabulary_itself_is_as_stock():
    class Own(transformers.StopStringCriteria):
        @staticmethod
        def clean_tokenizer_vocab(tokenizer, **_):
            assert type(tokenizer) is type(toys.tokenizer())
            return ("é", "x"), (0, 1)

    assert_same_as_stock(lambda: Own(toys.tokenizer(), ["xé"]).embedding_vec)


@pytest.mark.parametrize("make_tokenizer", [byte_level_tokenizer, toys.tokenizer])
@pytest.mark.parametrize("stops", [["。"], ["a 中", "ee"], ["😀b", "é"]])
@mends(PATCH)
def test_the_criterion_fires_exactly_when_the_text_gains_a_stop_string(make_tokenizer, stops):
    tokenizer = make_tokenizer()
    criterion = transformers.StopStringCriteria(tokenizer, stops)
    ids = tokenizer.encode("a 丰 a 中。x 、 café 😁b 😀b deep")
    counts = [sum(map(tokenizer.decode(ids[:length]).count, stops)) for length in range(len(ids) + 1)]
    fired = [bool(criterion(torch.tensor([ids[:length]]), None)) for length in range(1, len(ids) + 1)]
    # With byte fallback, a torn character hides its neighbours from decode(), hence the running maximum.
    assert fired == [counts[length] > max(counts[:length]) for length in range(1, len(ids) + 1)]
    assert criterion.stop_strings == tuple(stops)


@only_where_needed(PATCH)
def test_near_miss_ascii_strings_and_a_tokenizer_that_splits_no_character():
    words = Tokenizer(models.WordLevel({"<unk>": 0, "é": 1, "x": 2, "abcdef": 3}, "<unk>"))
    words.decoder = decoders.Fuse()
    whole = transformers.PreTrainedTokenizerFast(tokenizer_object=words)
    assert_stands_aside(lambda: transformers.StopStringCriteria(whole, ["xéx"]).embedding_vec, PATCH)
    assert_stands_aside(lambda: transformers.StopStringCriteria(toys.tokenizer(), "sky is").embedding_vec, PATCH)


@mends(PATCH)
def test_a_lone_string_leaves_no_trace_in_the_next_criterion():
    tokenizer = toys.tokenizer()
    assert transformers.StopStringCriteria(tokenizer, "À")(torch.tensor([tokenizer.encode("aÀ")]), None).all()
    if needs(PATCH):
        texts, _ = transformers.StopStringCriteria.clean_tokenizer_vocab(tokenizer)
        assert "\ufffd" in texts


@only_where_needed(PATCH)
def test_a_second_criterion_finds_the_tables_of_the_first():
    genfix.apply(PATCH)
    tables = transformers.generation.stopping_criteria.STOP_STRING_EMBEDDING_CACHE
    tables.clear()
    for _ in range(2):
        transformers.StopStringCriteria(toys.tokenizer(), "aé")
    assert len(tables) == 1


@only_where_needed(PATCH)
@pytest.mark.parametrize(("stop", "hits"), [("é", 1), ("sky", 0)])
def test_a_criterion_that_was_made_earlier_counts_a_hit_when_it_matches_bytes(stop, hits):
    with genfix.patched(only=PATCH):
        criterion = transformers.StopStringCriteria(toys.tokenizer(), [stop])
    assert hits_of(PATCH, lambda: criterion(torch.tensor([[5, 9]]), None)) == hits


@pytest.mark.parametrize("stops", [iter, lambda strings: [*strings, 5]])
@only_where_needed(PATCH)
def test_near_miss_stop_strings_that_are_no_list_of_strings_reach_stock_as_they_are(stops):
    given, received = stops(["é"]), []
    init_criteria(lambda *args: received.append(args[2]), None, toys.tokenizer(), given)
    assert received[0] is given
    assert next(iter(given)) == "é"


@since("4.42.0")
@only_where_needed(PATCH)
def test_near_miss_a_development_build_that_matches_bytes_itself():
    class Newer(transformers.StopStringCriteria):
        _get_stop_string_matching_mode = None

    assert_stands_aside(lambda: Newer(toys.tokenizer(), ["éa", "sky is"]).embedding_vec, PATCH)


def test_each_byte_has_a_character_of_its_own_that_no_real_stop_string_has():
    spelling = _one_character_per_byte(bytes(range(256)))
    assert spelling[:128] == bytes(range(128)).decode()
    assert (len(set(spelling)), set(map(unicodedata.category, spelling[128:]))) == (256, {"Co"})

"""The bytes of each token agree with the tokenizer's own decoding."""

from types import SimpleNamespace

import pytest
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from genfix import toys
from genfix.support.token_bytes import TokenBytes
from tests.support import as_subclass

# Its UTF-8 has every byte that can occur.
TEXT = "".join(map(chr, [*range(0x800), *range(0x800, 0xD000, 0x800), 0xE000, *range(0xF000, 0x110000, 0x10000)]))


def tokenizer_of(pieces, decoder):
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(pieces)}, []))
    backend.decoder = decoder
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, clean_up_tokenization_spaces=False)


def test_a_byte_level_vocabulary_spells_every_byte_but_its_added_tokens_are_text():
    tokenizer = tokenizer_of([*pre_tokenizers.ByteLevel.alphabet(), "中", "<0x41>"], decoders.ByteLevel())
    tokenizer.add_tokens(["été"])
    token_bytes = TokenBytes(tokenizer)
    ((spelling, _),) = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str(TEXT)
    assert token_bytes.splits_characters
    assert b"".join(map(token_bytes.spelled_by, spelling)) == TEXT.encode()
    assert [token_bytes.spelled_by(token) for token in ("été", "中", "<0x41>", b"\xff")] == [
        None,
        None,
        b"<0x41>",
        b"\xff",
    ]


def test_byte_fallback_keeps_the_space_before_a_word():
    token_bytes = TokenBytes(toys.tokenizer())
    assert token_bytes.splits_characters
    assert [token_bytes.vocabulary()[index] for index in toys.tokens("sky a <0xC3> ▁")] == [
        b" sky",
        b"a",
        b"\xc3",
        b" ",
    ]


@pytest.mark.parametrize("pieces", [["▁", "é", "!", "▁sky", "s"], ["▁", "▁a", "▁sky", "s"]])
def test_a_vocabulary_that_splits_no_character(pieces):
    token_bytes = TokenBytes(tokenizer_of(pieces, decoders.Metaspace()))
    assert not token_bytes.splits_characters
    assert token_bytes.vocabulary() == {index: piece.replace("▁", " ").encode() for index, piece in enumerate(pieces)}


def test_a_tokenizer_that_refuses_unknown_tokens_splits_no_character():
    def join(_, tokens):
        raise KeyError(tokens[0])

    assert not TokenBytes(as_subclass(toys.tokenizer(), convert_tokens_to_string=join)).splits_characters


def test_a_vocabulary_whose_words_end_with_a_mark():
    tokenizer = tokenizer_of(["b", "a</w>", "b</w>"], decoders.BPEDecoder())
    assert TokenBytes(tokenizer).vocabulary() == {0: b" b", 1: b" a", 2: b" b"}


def test_a_vocabulary_without_a_word_keeps_its_spaces_and_an_empty_token_adds_nothing():
    tokenizer = tokenizer_of(["▁1", "2", "_"], decoders.Sequence([decoders.Metaspace(), decoders.Replace("_", "")]))
    assert TokenBytes(tokenizer).vocabulary() == {0: b" 1", 1: b"2", 2: b""}


class SentencePieces:
    """It has what mistral-common's backends are asked for."""

    num_special_tokens = 1

    def id_to_piece(self, index):
        return ["<s>", "<0xC3>", "▁sky"][index]


class Tekken(SentencePieces):
    def id_to_byte_piece(self, index):
        return {1: b"\xe4", 2: b" sea"}[index]


@pytest.mark.parametrize(
    ("backend", "pieces"), [(SentencePieces, [b"<s>", b"\xc3", b" sky"]), (Tekken, [b"<s>", b"\xe4", b" sea"])]
)
def test_a_mistral_tokenizer_is_read_by_id(backend, pieces):
    tokenizer = tokenizer_of(["a", "b", "c"], decoders.Fuse())
    tokenizer.tokenizer = SimpleNamespace(instruct_tokenizer=SimpleNamespace(tokenizer=backend()))
    assert TokenBytes(tokenizer).vocabulary() == dict(enumerate(pieces))

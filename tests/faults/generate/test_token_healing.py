import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import genfix
from genfix import toys
from tests.support import DEVICE, assert_same_as_stock, mends, needs_torch_2, since, within

PATCH = "token-healing"
pytestmark = since("4.42.0")
_PIECES = "<pad> <s> </s> <unk> <turn> a b = == =a === c < Ġ Ġa Ġab Ġb ab"
PIECES = _PIECES.split()
SPECIAL = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
LACKS = [{"bos_token": None}, {"pad_token": None}, {"bos_token": None, "pad_token": None, "unk_token": None}]


def tokenizer_of(**changes):
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in PIECES]))
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    options = {**SPECIAL, "additional_special_tokens": PIECES[:5], "padding_side": "left", **changes}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **options)


def ids(text):
    return [PIECES.index(piece) for piece in text.split()]


def heal(model, tokenizer, *prompts, **options):
    inputs = toys.batch(model, *map(ids, prompts))
    before = inputs["input_ids"].clone()
    output = model.generate(**inputs, token_healing=True, tokenizer=tokenizer, max_new_tokens=2, **options)
    assert torch.equal(inputs["input_ids"], before)
    return [row[-len(prompt.split()) - 2 :] for row, prompt in zip(output.tolist(), prompts, strict=True)]


def by_definition(model, prompt):
    *healed, last = ids(prompt)
    logits = model(torch.tensor([healed])).logits[0, -1]
    choices = [i for i, piece in enumerate(PIECES) if piece.startswith(PIECES[last]) and (i == last or i > 4)]
    healed.append(max(choices, key=lambda i: logits[i] + (i == last)))
    for _ in range(2):
        healed.append(int(model(torch.tensor([healed])).logits[0, -1].argmax()))
    return healed


@since("4.46.0")
@pytest.mark.parametrize("options", [{}, {"do_sample": True}])
def test_near_miss_a_tokenizer_with_every_special_token(options):
    model = toys.random_model(eos=None)
    assert_same_as_stock(lambda: heal(model, tokenizer_of(), "c b =", **options), PATCH)


@since("4.57.0")
def test_near_miss_a_prompt_that_stock_gets_through_without_an_unknown_token():
    model = toys.random_model(eos=None)
    assert_same_as_stock(lambda: heal(model, tokenizer_of(unk_token=None), "c b ="), PATCH)


def test_near_miss_a_missing_tokenizer_is_refused_in_stocks_words():
    genfix.apply(PATCH)
    with pytest.raises(ValueError, match="you must pass the model's tokenizer"):
        toys.random_model().heal_tokens(torch.tensor([[5]]))


@pytest.mark.parametrize("lacks", LACKS)
@mends(PATCH)
def test_each_prompt_of_a_batch_is_healed_as_alone_and_keeps_its_special_tokens(lacks):
    prompts, changed = ["a b =", "<turn> c b Ġa", "b Ġ", "c a ==", "a <", "a <turn>"], 0
    for seed in range(3):
        model = toys.random_model(seed=seed, eos=None)
        expected = [by_definition(model, prompt) for prompt in prompts]
        assert heal(model, tokenizer_of(**lacks), *prompts) == expected
        changed += sum(row[:-2] != ids(prompt) for row, prompt in zip(expected, prompts, strict=True))
    assert changed


@mends(PATCH)
def test_a_prompt_that_ends_in_a_word_whose_space_decoding_drops():
    model, tokenizer = toys.random_model(eos=None), tokenizer_of()
    tokenizer.backend_tokenizer.decoder = decoders.Sequence([decoders.ByteLevel(), decoders.Strip(" ", 1, 0)])
    assert heal(model, tokenizer, "c Ġa") == [by_definition(model, "c Ġa")]


@mends(PATCH, faulty=not within("4.57.0"))
def test_a_tokenizer_without_an_unknown_token():
    model = toys.random_model(eos=None)
    assert heal(model, tokenizer_of(unk_token=None), "c b =") == [by_definition(model, "c b =")]


@mends(PATCH)
def test_a_lone_token_is_healed_after_bos_or_else_stays():
    model = toys.scripted_model(choices={"<s>": {toys.spell(ids("==")): 9.0}})
    assert heal(model, tokenizer_of(pad_token=None), "=")[0][:1] == ids("==")
    assert heal(model, tokenizer_of(bos_token=None), "=")[0][:1] == ids("=")


@mends(PATCH)
def test_an_encoder_decoder_is_refused_by_name():
    with pytest.raises(ValueError, match="encoder-decoder"):
        heal(toys.random_model("t5"), tokenizer_of(pad_token=None), "a =")


@needs_torch_2
@pytest.mark.parametrize(("is_dispatched", "device"), [(False, "meta"), (True, DEVICE)])
def test_the_model_gets_its_ids_on_its_own_device_unless_its_hooks_move_them(is_dispatched, device):
    def report(_, __, inputs):
        raise InterruptedError(inputs["input_ids"].device.type)

    model = toys.random_model().to("meta")
    model.register_forward_pre_hook(report, with_kwargs=True)
    vars(model).update({"_hf_hook": None} if is_dispatched else {})
    genfix.apply(PATCH)
    with pytest.raises(InterruptedError, match=device):
        model.heal_tokens(torch.tensor([ids("a b =")]), tokenizer_of(bos_token=None))


def healed(model, tokenizer, prompt):
    return " ".join(PIECES[token] for token in model.heal_tokens(torch.tensor([ids(prompt)]), tokenizer)[0])


@since("4.49.0")
@pytest.mark.parametrize(("is_special", "right"), [(False, "a =="), (True, "a =")])
@mends(PATCH)
def test_an_added_token_can_heal_a_prompt_unless_it_is_special(is_special, right):
    model, tokenizer = (
        toys.scripted_model(f"{toys.spell(ids('a'))} {toys.spell(ids('=='))}"),
        tokenizer_of(bos_token=None),
    )
    tokenizer.add_tokens([transformers.AddedToken("==", special=is_special)])
    assert healed(model, tokenizer, "a =") == right


@mends(PATCH)
def test_a_token_that_the_head_lacks_is_no_choice():
    model = toys.scripted_model(f"{toys.spell(ids('a'))} {toys.spell(ids('=='))}")
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight[: PIECES.index("=a")])
    assert healed(model, tokenizer_of(bos_token=None), "a =") == "a =="


@pytest.mark.parametrize(
    ("of_tokenizer", "of_model", "prompt", "context"),
    [
        (None, None, "</s> </s> a </s> =", "a </s>"),
        ("<pad>", None, "<pad> </s> a =", "</s> a"),
        (None, 0, "<pad> </s> a =", "</s> a"),
    ],
)
@mends(PATCH)
def test_a_leading_eos_is_padding_only_where_there_is_no_pad_token(of_tokenizer, of_model, prompt, context):
    model, read = toys.random_model(), []
    model.generation_config.pad_token_id = of_model
    model.get_input_embeddings().register_forward_pre_hook(lambda _, args: read.append(args[0].tolist()))
    healed(model, tokenizer_of(bos_token=None, pad_token=of_tokenizer), prompt)
    assert read == [[ids(context)]]


@pytest.mark.parametrize(("lead", "right"), [(0.9, "a ="), (1.1, "a ==")])
@mends(PATCH)
def test_a_longer_token_must_lead_the_prompts_own_by_more_than_one(lead, right):
    logits = {toys.spell(ids("=")): 0.0, toys.spell(ids("==")): lead}
    model = toys.scripted_model(choices={toys.spell(ids("a")): logits})
    assert healed(model, tokenizer_of(bos_token=None), "a =") == right

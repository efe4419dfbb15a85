import io
import itertools

import pytest
import torch
from transformers.pipelines.pt_utils import KeyDataset

import genfix
from genfix import toys
from genfix.toys.pipelines import QUESTIONS, texts
from genfix.toys.vision import chat, picture
from tests.faults.pipelines import ANY_TO_ANY, GREEDY, IMAGE_TEXT, MULTIMODAL_CHATS, each, result_or_error
from tests.support import as_subclass, assert_stands_aside, fails, hits_of, mends, since, within

PATCH = "pipeline-input-forms"
CHATS_OF_WORDS = [[{"role": "user", "content": word}] for word in ("yes", "no", "yes")]


def dataset(items):
    return torch.utils.data.Subset(items, range(len(items)))


def generator(items):
    return (item for item in items)


def answers(inputs, **options):
    pipe = toys.pipeline(toys.scripted_model("yes !", "no ."), chat_template="{{ messages[0].content }}")
    return texts(list(pipe(inputs, do_sample=False, max_new_tokens=1, **options)))


@pytest.mark.parametrize("inputs", ["yes", ["yes", "no"], CHATS_OF_WORDS, CHATS_OF_WORDS[0], dataset(["yes"])])
def test_near_miss_the_forms_that_stock_reads(inputs):
    assert_stands_aside(lambda: answers(inputs), PATCH)


@each(ANY_TO_ANY)
def test_near_miss_a_list_of_dicts_in_any_to_any(task):
    items = [{"images": picture(n), "text": f"<unk> {QUESTIONS[n]}:"} for n in range(2)]
    assert_stands_aside(lambda: texts(task.build()(items, max_new_tokens=4, return_full_text=False)), PATCH)


def with_own_preprocess(prepare):
    def preprocess(self, item, **params):
        return type(self).__base__.preprocess(self, prepare(item), **params)

    return as_subclass(toys.pipeline(toys.scripted_model("yes !", "no .")), preprocess=preprocess)


@pytest.mark.parametrize(("make", "read"), [(io.StringIO, io.StringIO.read), (lambda text: (text,), " ".join)])
def test_near_miss_a_subclass_whose_one_input_is_a_file_or_a_tuple(make, read):
    assert_stands_aside(lambda: with_own_preprocess(read)(make("yes"), max_new_tokens=1), PATCH)


def test_near_miss_a_subclasses_own_error():
    genfix.apply(PATCH)
    with pytest.raises(TypeError, match="unary"):
        with_own_preprocess(lambda words: -next(words))(iter(["yes", "no"]))


@pytest.mark.parametrize("prepare", [lambda text: text, lambda text: text.strip()])
@mends(PATCH)
def test_a_subclass_that_takes_each_input_for_a_text(prepare):
    results = with_own_preprocess(prepare)(itertools.chain(["yes", "no"]), do_sample=False, max_new_tokens=1)
    assert texts(list(results)) == [["yes!"], ["no."]]


@pytest.mark.parametrize("container", [dataset, generator, iter])
def test_chats_from_each_container(container):
    def check():
        assert answers(container(CHATS_OF_WORDS), batch_size=2) == [["!"], ["."], ["!"]]

    mends(PATCH, faulty=container is not generator or not within("4.48.0"))(check)()


@mends(PATCH)
def test_prompts_in_a_tuple_and_an_iterator():
    assert answers(("yes", "no")) == answers(map(str, ["yes", "no"])) == [["yes!"], ["no."]]


@mends(PATCH)
def test_a_dataset_is_read_as_its_results_are_taken():
    read = []
    chats = as_subclass(
        torch.utils.data.TensorDataset(),
        __len__=lambda _: 99,
        __getitem__=lambda _, index: read.append(index) or CHATS_OF_WORDS[0],
    )
    pipe = toys.pipeline(toys.scripted_model("yes !"), chat_template="{{ messages[0].content }}")
    assert (texts(next(iter(pipe(chats, do_sample=False, max_new_tokens=1)))), read) == (["!"], [0])


@each(*MULTIMODAL_CHATS)
@mends(PATCH)
def test_image_chats_from_a_dataset(task):
    assert texts(task.call(task.build(), dataset(task.items(2)), GREEDY)) == task.right(GREEDY, 2)


@each(IMAGE_TEXT)
@mends(PATCH)
def test_a_list_of_dicts_and_a_chat_by_position(task):
    pipe, items = task.build(), [{"images": picture(n), "text": f"<unk> {QUESTIONS[n]}:"} for n in range(2)]
    assert texts(pipe(items, max_new_tokens=4, return_full_text=False)) == task.right(GREEDY, 2)
    assert texts(pipe(chat(0), max_new_tokens=4)) == task.right(GREEDY, 1)[0]


@each(IMAGE_TEXT)
@since("4.48.0")  # An earlier LLaVA raises without a picture.
def test_texts_with_their_pictures_and_a_bare_text_stay_as_stock_has_them(task):
    def run():
        pipe, options = task.build(), {"max_new_tokens": 2}
        return texts([pipe(images=[picture(0)], text=["<unk> the sky"], **options), pipe(text=["the sky"], **options)])

    assert_stands_aside(run, PATCH)


def test_a_tuple_that_opens_with_no_text_is_no_list_of_prompts():
    with genfix.patched(only=PATCH), pytest.raises(TypeError):
        answers((1, "yes"))
    assert hits_of(PATCH, lambda: fails(answers, (1, "yes"))) == 0


@pytest.mark.parametrize("inputs", [(), dataset([[]]), dataset([[{"content": "yes"}]]), dataset([["role"]])])
def test_near_miss_an_empty_tuple_and_lists_that_are_no_chats(inputs):
    assert_stands_aside(result_or_error(answers, inputs), PATCH)


def pictures_with_texts():
    return [{"images": picture(n), "text": f"<unk> {QUESTIONS[n]}:"} for n in range(2)]


@each(IMAGE_TEXT)
@pytest.mark.parametrize(("name", "container"), [("text", list), ("images", tuple)])
@mends(PATCH)
def test_dicts_as_the_text_or_in_a_tuple(task, name, container):
    results = task.build()(**{name: container(pictures_with_texts())}, max_new_tokens=4, return_full_text=False)
    assert texts(results) == task.right(GREEDY, 2)


@each(IMAGE_TEXT)
@mends(PATCH, faulty=within("4.52.0"))
def test_dicts_from_a_column_of_a_dataset(task):
    column = KeyDataset([{"input": item} for item in pictures_with_texts()], "input")
    results = task.build()(column, max_new_tokens=4, return_full_text=False)
    assert isinstance(results, list) is within("5.0.0", "5.14.0")
    assert texts(list(results)) == task.right(GREEDY, 2)

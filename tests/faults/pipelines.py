"""Each pipeline that generates text, behind one interface, with `model.generate()` on one input as its oracle."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import pytest
import transformers

from genfix import toys
from genfix.toys import pipelines as pipeline_toys
from genfix.toys import vision as vision_toys
from genfix.toys.pipelines import QUESTIONS, make, texts
from genfix.toys.vision import asked, chat, picture
from tests.harm.neighbours import tracers
from tests.support import SCORED, as_subclass, within

GREEDY = {"do_sample": False, "num_beams": 1, "max_new_tokens": 4}
TWO_BEST = {**GREEDY, "num_beams": 3, "num_return_sequences": 2}


def _nested(options):
    return {"generate_kwargs": options}


class Task(NamedTuple):
    name: str
    exists: bool
    build: Callable  # takes the checkpoint's options as `checkpoint_options`, and the constructor's
    item: Callable  # input number n
    encode: Callable  # that input, for generate()
    # How a call gives options to generate(). None: it cannot.
    passing: Callable | None = _nested
    keyword: str | None = None

    def call(self, pipe, inputs, options=(), **more):
        more = {**self.passing(dict(options)), **more} if options else more
        results = pipe(**{self.keyword: inputs}, **more) if self.keyword else pipe(inputs, **more)
        return [records if isinstance(records, list) else [records] for records in results]

    def with_options(self, options):
        """A pipeline, and what its calls must pass for these options to hold."""
        return (self.build(), options) if self.passing else (self.build(checkpoint_options=options, **options), {})

    def records(self, options, count=3, **more):
        pipe, options = self.with_options(options)
        return self.call(pipe, self.items(count), options, **more)

    def answers(self, options, count=3, **more):
        return [self.texts(records, index) for index, records in enumerate(self.records(options, count, **more))]

    def texts(self, records, index):
        is_full = self.name == "text-generation"
        return [text.removeprefix(self.item(index)).strip() if is_full else text for text in texts(records)]

    def items(self, count=3):
        return [self.item(index) for index in range(count)]

    def generated(self, options, index):
        """What generate() returns for that input alone, and its new texts."""
        pipe = self.build()
        inputs = self.encode(pipe, index)
        output = pipe.model.generate(**inputs, **copy.deepcopy(options))
        start = inputs[self.prompt_name].shape[1] if self.prompt_name else 0
        rows = getattr(output, "sequences", output)[:, start:].tolist()
        rows = [[token for token in row if token < toys.WORD_COUNT] for row in rows]  # without Donut's closing tag
        return output, [text.strip() for text in toys.tokenizer().batch_decode(rows, skip_special_tokens=True)]

    def right(self, options, count=3):
        most = 1 if self.name == "document-question-answering" else None
        return [self.generated(options, index)[1][:most] for index in range(count)]

    @property
    def prompt_name(self):
        if self.name in ("text-generation", "image-text-to-text", "any-to-any"):
            return "input_ids"
        return "decoder_input_ids" if self.name == "document-question-answering" else None


def _text(checkpoint_options=(), **options):
    model = toys.random_model("llama", seed=2, eos=None)
    model.generation_config.update(
        **{"suppress_tokens": [*range(5), *range(23, toys.WORD_COUNT)], **dict(checkpoint_options)}
    )
    return make("text-generation", model, tokenizer=toys.tokenizer(), **options)


def _question(index):
    return QUESTIONS[index % 2] + " one" * (index // 2)


def _tokens(pipe, index):
    return pipe.tokenizer(_question(index), return_tensors="pt")


def _pixels(pipe, index):
    return pipe.image_processor(picture(index), return_tensors="pt").to(pipe.device, pipe.model.dtype)


def _chat(pipe, index):
    prompt = pipe.processor.apply_chat_template(chat(index), add_generation_prompt=True, tokenize=False)
    return pipe.processor(images=[picture(index)], text=prompt, return_tensors="pt").to(pipe.device, pipe.model.dtype)


def _visual_question(pipe, index):
    return {**_pixels(pipe, index), **_tokens(pipe, index % 2)}


def _document(pipe, index):
    prompt = f"<s_docvqa><s_question>{QUESTIONS[index % 2]}</s_question><s_answer>"
    return {**_pixels(pipe, index), "decoder_input_ids": pipe.tokenizer(prompt, return_tensors="pt").input_ids}


def _text_to_text(name):
    def build(**options):
        return pipeline_toys.text_to_text(name, **options)

    return Task(name, not within("5.0.0"), build, _question, _tokens, dict)


def _chats(name, first):
    def build(**options):
        return vision_toys.image_text(name, **options)

    return Task(name, within(first), build, chat, _chat, keyword="text")


TEXT = Task("text-generation", True, _text, _question, _tokens, dict)
TEXT_TO_TEXT, SUMMARY, TRANSLATION = map(_text_to_text, ("text2text-generation", "summarization", "translation_a_to_b"))
IMAGE_TEXT, ANY_TO_ANY = _chats("image-text-to-text", "4.47.0"), _chats("any-to-any", "5.0.0")
CAPTIONS = Task("image-to-text", not within("5.0.0"), vision_toys.captions, picture, _pixels)
VISUAL_QUESTIONS = Task(
    "visual-question-answering", not within("5.3.0"), vision_toys.visual_questions, asked, _visual_question, None
)
DOCUMENTS = Task("document-question-answering", True, vision_toys.documents, asked, _document, None)
MULTIMODAL_CHATS = (IMAGE_TEXT, ANY_TO_ANY)
ALL = (TEXT, TEXT_TO_TEXT, SUMMARY, TRANSLATION, *MULTIMODAL_CHATS, CAPTIONS, VISUAL_QUESTIONS, DOCUMENTS)


def each(*tasks):
    """A test for each of these that the release has."""
    return pytest.mark.parametrize("task", [pytest.param(task, id=task.name) for task in tasks if task.exists])


def editing(pipe, edit):
    """The pipeline, as a subclass that edits what `_forward` returns."""

    def forward(self, inputs, **params):
        edit(outputs := type(self).__base__._forward(self, inputs, **params))
        return outputs

    return as_subclass(pipe, _forward=forward)


def assert_fields_follow_reordered_candidates(task):
    def reverse(outputs):
        rows = outputs["generated_sequence"]
        holder, key = (rows, "sequences") if hasattr(rows, "keys") else (outputs, "generated_sequence")
        holder[key] = holder[key].flip(-2)

    pipes = task.build(), editing(task.build(), reverse)
    results = (task.call(pipe, task.items(1), TWO_BEST | SCORED)[0] for pipe in pipes)
    plain, edited = ([(task.texts([r], 0), r["sequences_scores"]) for r in records] for records in results)
    assert plain[0] != plain[1]
    assert edited == plain[::-1]


def result_or_error(function, *args, **kwargs):
    """A function that makes this call, and returns its result or the type and the message of its error."""

    def run():
        try:
            return function(*args, **kwargs)
        except Exception as error:
            return type(error), str(error)

    return run


def results_in_a_list(pipeline_class):
    """A tracer that was there before genfix, and takes all results of `get_iterator` at once."""
    return tracers("wraps", lambda _, run, *__: list(run()), [(pipeline_class, "get_iterator")])


def on_tensorflow(pipe):
    """The pipeline as it describes itself with a TensorFlow model. Only its single stages can then be called."""
    pipe.framework = "tf"
    return pipe


def layout_reader():
    """A document pipeline that does not generate, and a question for it."""
    config = transformers.LayoutLMConfig(vocab_size=toys.WORD_COUNT, **pipeline_toys.SMALL_SIZES)
    model = pipeline_toys.seeded_model(transformers.LayoutLMForQuestionAnswering, config)
    pipe = make(
        "document-question-answering", model, tokenizer=toys.tokenizer(padding_side="right", model_max_length=32)
    )
    return pipe, {"image": None, "question": "the sky", "word_boxes": [("is", [0, 0, 1, 1]), ("blue", [1, 1, 2, 2])]}

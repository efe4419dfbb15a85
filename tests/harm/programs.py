"""Programs on which stock is right, though many meet a patch's trigger. Each takes a `Kit` and returns plain values."""

import torch
import transformers

from genfix import toys
from genfix.engine.catalog import PATCHES
from genfix.toys.caches import cache_of
from genfix.toys.demonstration import demonstrations_of
from tests.support import SCORED, embedded, within

PROGRAMS = {}
SHORT = {"max_new_tokens": 4, "do_sample": False}
LOOP = "one two STOP three four one"


class Kit:
    """The objects of one server, which its calls share."""

    def __init__(self):
        self.model = toys.random_model(eos=None, pad=3)
        self.t5 = toys.random_model("t5", eos=None)
        self.scripted = toys.scripted_model(LOOP, "yes ! </s>", "no sky , sea a </s>")
        self.tokenizer = toys.tokenizer()
        parts = {"model": self.scripted, "tokenizer": self.tokenizer, "device": "cpu"}
        self.pipe = transformers.pipeline("text-generation", **parts)
        self.stopping_pipe = transformers.pipeline("text-generation", **parts, stop_sequence="sea")

    def generate(self, *prompts, **options):
        return self.model.generate(**toys.batch(self.model, *prompts or ([5, 6, 7], [8, 9, 5])), **SHORT | options)


class Collector:
    def __init__(self):
        self.blocks = []

    def put(self, value):
        self.blocks.append(value.tolist())

    def end(self):
        self.blocks.append("end")


def program(since="4.40.0", before=None, *, draws=False):
    def register(function):
        if within(since, before):
            function.draws = draws
            PROGRAMS[function.__name__] = function
        return function

    return register


@program()
def greedy(kit):
    return kit.generate(**SCORED)


@program(draws=True)
def samples(kit):
    return kit.generate(do_sample=True, num_return_sequences=2, prefix_allowed_tokens_fn=lambda _, __: [5, 6, 7])


@program()
def beams(kit):
    return kit.generate([5, 6], num_beams=2, early_stopping=True, pad_token_id=0)


@program()
def beams_with_pad_zero(kit):
    return kit.scripted.generate(torch.tensor([toys.tokens("yes")]), num_beams=2, **SHORT)


@program()
def penalties(kit):
    penalties = {"repetition_penalty": 1.3, "encoder_repetition_penalty": 1.2, "no_repeat_ngram_size": 2}
    return kit.generate(**penalties, encoder_no_repeat_ngram_size=2, renormalize_logits=True, **SCORED)


@program()
def penalties_on_padding_that_is_never_written(kit):
    options = {"repetition_penalty": 1.3, "no_repeat_ngram_size": 2, "encoder_no_repeat_ngram_size": 2}
    return kit.generate([5], [6, 7, 8], **options, bad_words_ids=[[6, 9]], suppress_tokens=[3], **SCORED)


@program()
def length_decay(kit):
    return kit.generate(exponential_decay_length_penalty=(1, 1.2), eos_token_id=toys.EOS, **SCORED)


@program()
def guidance(kit):
    return kit.generate(guidance_scale=2.0, **SCORED)


@program()
def embeddings(kit):
    return kit.model.generate(**embedded(kit.model, toys.batch(kit.model, [5, 6])), **SHORT)


@program()
def encoder_decoder(kit):
    return kit.t5.generate(torch.tensor([[5, 6]]), num_beams=2, **SHORT)


@program()
def own_config(kit):
    config = transformers.GenerationConfig(max_new_tokens=3, do_sample=False, pad_token_id=3)
    return kit.model.generate(torch.tensor([[5, 6]]), config)


@program("4.47.0")
def stop_strings(kit):
    ids = torch.tensor([toys.tokens("one")])
    return kit.scripted.generate(ids, stop_strings=["STOP", "é"], tokenizer=kit.tokenizer, **SHORT)


@program("4.43.0")
def prompt_lookup(kit):
    streamer, ids = Collector(), torch.tensor([toys.tokens(LOOP)])
    return kit.scripted.generate(ids, prompt_lookup_num_tokens=2, max_new_tokens=6, streamer=streamer), streamer.blocks


@program("4.45.0", draws=True)
def assistant(kit):
    drafter = toys.random_model(seed=1, eos=None, pad=3)
    drafter.generation_config.update(do_sample=True, temperature=2.0, top_k=5)
    return kit.generate([5, 6], assistant_model=drafter, do_sample=True, temperature=1.0, max_new_tokens=8)


@program("4.43.0")
def cached_prefix(kit):
    ids = toys.tokens("one two STOP")
    return kit.scripted.generate(**toys.batch(kit.scripted, ids), **cache_of(kit.scripted, ids[:2]), **SHORT)


@program()
def streaming(kit):
    streamer = transformers.TextIteratorStreamer(kit.tokenizer, clean_up_tokenization_spaces=True)
    kit.scripted.generate(torch.tensor([toys.tokens("no")]), streamer=streamer, **SHORT)
    return list(streamer)


@program()
def pipeline(kit):
    return kit.pipe("yes", **SHORT)


@program()
def pipeline_batch(kit):
    return kit.pipe(["yes", "one yes", "yes"], batch_size=2, **SHORT)


@program(before="5.20.0")
def pipeline_stops(kit):
    return kit.stopping_pipe("sky", **SHORT), kit.pipe("sky", stop_sequence="sea", num_beams=2, **SHORT)


def observations(titles=None):
    """What each demonstration, or each of those named, gives from seed 0, an error included."""
    found = {}
    for demonstration in (d for patch in PATCHES.values() for d in demonstrations_of(patch)):
        if titles is not None and demonstration.title not in titles:
            continue
        torch.manual_seed(0)
        try:
            found[demonstration.title] = demonstration.observe()
        except Exception as error:
            found[demonstration.title] = type(error).__name__
    return found


def results(kit=None):
    """What each program gives from seed 0, and the random state that it leaves."""
    kit, found = kit or Kit(), {}
    for name, run in PROGRAMS.items():
        torch.manual_seed(0)
        found[name] = run(kit), torch.get_rng_state()
    return found

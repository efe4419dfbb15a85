import torch
import transformers

from genfix.doctor import toys
from genfix.doctor.demonstration import demonstrates
from genfix.doctor.toys import answers, scripted_model, tokens


@demonstrates("explicit-config", "20 answers with GenerationConfig(do_sample=False), where the model samples", ["yes"])
def greedy_config() -> list[str]:
    model = scripted_model(choices={":": {"yes": 0.1, "no": 0.0}})
    model.generation_config.do_sample = True
    config = transformers.GenerationConfig(do_sample=False, max_new_tokens=1)
    return sorted(set(answers(model, *[":"] * 20, generation_config=config)))


def _first_logits_alone() -> list[float]:
    logits = toys.random_model("t5", seed=4)(
        torch.tensor([tokens("blue sky")]), decoder_input_ids=torch.tensor([[0]])
    ).logits
    return list(logits[0, 0, :3].tolist())


@demonstrates("cross-attention-mask", "the first logits for a padded source", _first_logits_alone)
def padded_source() -> list[float]:
    model = toys.random_model("t5", seed=4)
    inputs = toys.batch(model, tokens("blue sky"), tokens("one two three four five"))
    output = model.generate(**inputs, max_new_tokens=1, return_dict_in_generate=True, output_scores=True)
    return list(output.scores[0][0, :3].tolist())


@demonstrates("embeds-one-token", 'the continuation of the embedded prompt "one"', "two three four")
def one_embedded_token() -> str:
    model = scripted_model("one two three four")
    inputs = toys.batch(model, tokens("one"))
    embeds = model.get_input_embeddings()(inputs.pop("input_ids"))
    return toys.spell(model.generate(inputs_embeds=embeds, **inputs, max_new_tokens=3)[0])


@demonstrates("stop-strings-bytes", 'generation with the stop string "é", which is two byte tokens', "<0xC3> <0xA9>")
def split_character() -> str:
    model = scripted_model("the <0xC3> <0xA9> sky </s>")
    return answers(model, "the", max_new_tokens=5, **toys.stop_string("é"))[0]


_LOOP = "one two STOP three four one"


@demonstrates("assisted-stop", "prompt lookup with a stop string inside the draft", "two STOP")
def stop_string_in_a_draft() -> str:
    options = toys.stop_string("STOP")
    return answers(scripted_model(_LOOP), _LOOP, prompt_lookup_num_tokens=4, max_new_tokens=7, **options)[0]


@demonstrates("assisted-stop", "prompt lookup with max_new_tokens=3", "two STOP three")
def draft_past_the_limit() -> str:
    return answers(scripted_model(_LOOP), _LOOP, prompt_lookup_num_tokens=5, max_new_tokens=3)[0]


@demonstrates("assisted-stop", "prompt lookup after a prompt that ends in EOS", "one two")
def prompt_ending_in_eos() -> str:
    return answers(scripted_model("</s> one two"), "yes no </s>", prompt_lookup_num_tokens=3, max_new_tokens=2)[0]


@demonstrates("assisted-stop", "an assistant model with a stop string", "two STOP")
def assistant_with_a_stop_string() -> str:
    options = toys.stop_string("STOP")
    return answers(scripted_model(_LOOP), "one", assistant_model=scripted_model(_LOOP), max_new_tokens=7, **options)[0]


@demonstrates("stop-strings-tokenizer", "the new tokens of a T5 with a stop string that it never writes", 2)
def encoder_decoder_with_a_stop_string() -> int:
    model = toys.random_model("t5", eos=None)
    output = model.generate(**toys.batch(model, tokens("yes")), max_new_tokens=2, **toys.stop_string("xyz"))
    return len(output[0]) - 1

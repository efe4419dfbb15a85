from genfix import toys
from genfix.toys import answers, scripted_model
from genfix.toys.demonstration import demonstrates

_LOOP = "one two STOP three four one"


@demonstrates("prompt lookup with a stop string inside the draft", "two STOP")
def stop_string_in_a_draft() -> str:
    options = toys.stop_string("STOP")
    return answers(scripted_model(_LOOP), _LOOP, prompt_lookup_num_tokens=4, max_new_tokens=7, **options)[0]


@demonstrates("prompt lookup with max_new_tokens=3", "two STOP three")
def draft_past_the_limit() -> str:
    return answers(scripted_model(_LOOP), _LOOP, prompt_lookup_num_tokens=5, max_new_tokens=3)[0]


@demonstrates("prompt lookup after a prompt that ends in EOS", "one two")
def prompt_ending_in_eos() -> str:
    return answers(scripted_model("</s> one two"), "yes no </s>", prompt_lookup_num_tokens=3, max_new_tokens=2)[0]


@demonstrates("an assistant model with a stop string", "two STOP")
def assistant_with_a_stop_string() -> str:
    options = toys.stop_string("STOP")
    return answers(scripted_model(_LOOP), "one", assistant_model=scripted_model(_LOOP), max_new_tokens=7, **options)[0]

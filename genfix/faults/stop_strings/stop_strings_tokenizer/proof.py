from genfix import toys
from genfix.toys import tokens
from genfix.toys.demonstration import demonstrates


@demonstrates("the new tokens of a T5 with a stop string that it never writes", 2)
def encoder_decoder_with_a_stop_string() -> int:
    model = toys.random_model("t5", eos=None)
    output = model.generate(**toys.batch(model, tokens("yes")), max_new_tokens=2, **toys.stop_string("xyz"))
    return len(output[0]) - 1

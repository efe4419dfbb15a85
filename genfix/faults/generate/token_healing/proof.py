from genfix import toys
from genfix.toys.demonstration import NotInThisRelease, demonstrates


def _healed(**missing: None) -> str:
    model = toys.scripted_model("no !", choices={"yes": {"▁": 0.0, "no": 3.0, ".": 9.0}})
    if not hasattr(model, "heal_tokens"):
        raise NotInThisRelease("this release has no token_healing")
    inputs = toys.batch(model, toys.tokens("yes ▁"))
    return toys.spell(
        model.generate(**inputs, token_healing=True, tokenizer=toys.tokenizer(**missing), max_new_tokens=1)[0]
    )


@demonstrates('the prompt "yes ", healed with a tokenizer that has no BOS token', "yes no !")
def without_bos() -> str:
    return _healed(bos_token=None)


@demonstrates("the same with no pad token", "yes no !")
def without_padding() -> str:
    return _healed(pad_token=None)

from genfix import toys
from genfix.toys.demonstration import demonstrates


@demonstrates('the stream of "yes , no !" with clean-up', "yes, no!")
def cleaned_up_text() -> str:
    return toys.streamed("yes , no !", clean_up_tokenization_spaces=True)

"""What a subclass does between `_forward` and `postprocess` holds in the records."""

import pytest

import genfix
from genfix.verify import toys
from tests.faults.pipelines import CHATS, TEXT, TWO_BEST, each
from tests.support import SCORED, as_subclass, assert_same_as_stock, within


def editing(pipe, edit):
    def forward(self, inputs, **params):
        edit(outputs := type(self).__base__._forward(self, inputs, **params))
        return outputs

    return as_subclass(pipe, _forward=forward)


@each(TEXT, *CHATS)
def test_fields_follow_the_candidates_that_it_reorders(task):
    def reverse(outputs):
        rows = outputs["generated_sequence"]
        holder, key = (rows, "sequences") if hasattr(rows, "keys") else (outputs, "generated_sequence")
        holder[key] = holder[key].flip(-2)

    genfix.apply()
    plain, edited = (
        task.call(pipe, task.items(1), TWO_BEST | SCORED)[0] for pipe in (task.build(), editing(task.build(), reverse))
    )
    pairs = [[(task.texts([r], 0), r["sequences_scores"]) for r in records] for records in (plain, edited)]
    assert pairs[0][0] != pairs[0][1]
    assert pairs[1] == pairs[0][::-1]


@pytest.mark.skipif(not within("4.52.0", "5.23.0"), reason="only these pass the fields on as `additional_outputs`")
def test_a_field_that_it_changes_stays_changed():
    def to_probabilities(outputs):
        outputs["additional_outputs"]["scores"] = outputs["additional_outputs"]["scores"].softmax(-1)

    def run():
        return editing(TEXT.build(), to_probabilities)("yes", max_new_tokens=2, **SCORED)[0]["scores"]

    assert_same_as_stock(run, "pipeline-metadata")


@pytest.mark.skipif(within("5.20.0"), reason="the stop is no longer passed as EOS")
def test_an_eos_that_it_adds_to_the_stop_holds():
    def forward(self, inputs, **params):
        params["eos_token_id"].append(toys.token("blue"))
        return type(self).__base__._forward(self, inputs, **params)

    def run():
        pipe = as_subclass(toys.pipeline(toys.scripted_model("sky is blue and STOP")), _forward=forward)
        return pipe("sky", stop_sequence="STOP", do_sample=False, max_new_tokens=6)

    assert_same_as_stock(run, "pipeline-stop-sequence")

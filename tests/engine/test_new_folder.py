"""A fault's folder is all that the engine, `status` and the doctor need."""

import json
import textwrap

from tests.processes import python

FILES = {
    "__init__.py": 'TITLE = "One model"',
    "bloom_sample/__init__.py": """
        from genfix.support.record import Example, Patch, Releases, Target

        TARGET = Target("transformers.models.bloom.modeling_bloom", "bloom_gelu_forward", "negate")
        EXAMPLE = Example("gelu(9)", "4.57.6", 9, -9)
        PATCH = Patch(__name__, "It negates.", Releases("4.40.0"), (TARGET,), "outputs", "0.2.0", EXAMPLE)
    """,
    "bloom_sample/fix.py": "def negate(stock, x): return -stock(x)",
    "bloom_sample/proof.py": """
        from genfix.toys.demonstration import demonstrates

        sample = demonstrates("a picture", 1, needs=("no_such_package",))(lambda: 1)
    """,
}


def test_a_patch_for_one_model_waits_for_it_and_its_proof_may_be_skipped(tmp_path):
    for name, text in FILES.items():
        (path := tmp_path / "models" / name).parent.mkdir(exist_ok=True)
        path.write_text(textwrap.dedent(text))
    result = python(f"""
        import sys, genfix.faults
        genfix.faults.__path__.append({str(tmp_path)!r})
        from genfix.cli import main

        assert genfix.apply(strict=True)["bloom-sample"].state == "pending"
        assert main(["status"]) == main(["doctor", "bloom-sample"]) == main(["doctor", "bloom-sample", "--json"]) == 0
        assert not any("modeling_bloom" in name for name in sys.modules)

        import torch
        from transformers.models.bloom.modeling_bloom import bloom_gelu_forward
        assert genfix.status()["bloom-sample"].state == "applied" and bloom_gelu_forward(torch.tensor(9.0)) == -9
    """)
    text, brace, rest = result.stdout.partition("{")
    assert "One model\n  bloom-sample " in text
    assert "bloom-sample: skipped\n  a picture\n    skipped: it needs no_such_package, which cannot be" in text
    assert json.loads(brace + rest)["summary"] == {"skipped": 1}

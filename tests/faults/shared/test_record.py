"""What a record says of itself."""

from genfix.support.record import Example, Patch, Releases, Target


def test_names_ranges_and_defaults():
    patch, target = (
        Patch("genfix.faults.caches.some_name", "", Releases("4.40.0"), (), "outputs", "0.1.0", None),
        Target("", "", ""),
    )
    assert (patch.name, patch.subject) == ("some-name", "genfix.faults.caches")
    assert (str(patch.releases), str(Releases("4.40.0", "5.0.0"))) == ("4.40.0 on", "from 4.40.0, fixed in 5.0.0")
    assert (target.only_observes, target.adds) == (False, False)


def test_an_example_quotes_a_text_and_not_an_error():
    assert str(Example("call()", "5.0.0", "sky", "sea")) == "call()\n# stock 5.0.0: 'sky'\n# right: 'sea'"
    assert "5.0.0: raises KeyError\n" in str(Example("call()", "5.0.0", "raises KeyError", "sea"))

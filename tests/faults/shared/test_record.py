"""What a record says of itself."""

from genfix.faults.record import Patch, Releases, Target


def test_names_ranges_and_defaults():
    patch, target = Patch("genfix.faults.text.some_name", "", Releases("4.40.0"), ()), Target("", "", "")
    assert (patch.name, patch.subject) == ("some-name", "genfix.faults.text")
    assert (str(patch.releases), str(Releases("4.40.0", "5.0.0"))) == ("4.40.0 on", "from 4.40.0, fixed in 5.0.0")
    assert (target.only_observes, target.adds) == (False, False)

from types import SimpleNamespace

from genfix.engine.catalog import PATCHES
from tools.environments import USUAL_RELEASES
from tools.matrix import plan, results, support_page
from tools.matrix.__main__ import run

AVAILABLE = ["4.39.3", "4.40.0", "4.49.0", "4.50.0", "4.50.3", "4.52.4", "4.53.3", "4.54.0", "4.57.6", "5.27.1"]


def test_a_quick_run_has_both_sides_of_each_end_and_the_usual_releases():
    assert set(plan.quick(["beam-done-mask"], AVAILABLE)) == {"4.49.0", "4.50.0", "4.53.3", "4.54.0", *USUAL_RELEASES}


def test_a_full_run_has_every_patch_on_every_supported_series():
    work = plan.full(AVAILABLE)
    assert list(work) == AVAILABLE[1:]
    assert all(names == [*PATCHES, results.TOGETHER] for names in work.values())


def check(verdict="fixed", *problems, commit="abc1234"):
    return {"verdict": verdict, "problems": list(problems), "commit": commit, "range": "all"}


def test_what_failed_is_missing_or_is_named_is_due():
    everything = dict.fromkeys(["4.49.0", "4.50.0", "4.50.3"], ("one", "two"))
    found = {"4.49.0": {"one": check(), "two": check()}, "4.50.0": {"one": check("fixed", "wrong"), "two": check()}}
    assert list(plan.due(everything, found).items()) == [("4.50.3", ["one", "two"]), ("4.50.0", ["one"])]
    assert plan.due(everything, found, ["two"])["4.49.0"] == ["two"]
    assert plan.due(everything, found, ["4.49.0"])["4.49.0"] == ["one", "two"]


def test_a_full_run_keeps_only_the_checks_of_the_same_code():
    found = {"4.49.0": {"one": check(), "two": check(commit="def5678")}}
    work = plan.due({"4.49.0": ["one", "two"]}, found, (), lambda commit: ["genfix/x.py"] * (commit != "def5678"))
    assert work == {"4.49.0": ["one"]}


def test_a_change_in_one_patch_repeats_all_checks_only_on_the_releases_that_get_it_or_got_it():
    names = ["static-cache-config", "embeds-none", results.TOGETHER]
    verdicts = {"4.44.2": "fixed", "4.45.2": "not affected", "4.49.0": "not affected"}
    found = {release: dict.fromkeys(names, check(verdict)) for release, verdict in verdicts.items()}
    work = plan.due(
        dict.fromkeys(found, names), found, (), lambda _: ["genfix/faults/caches/static_cache_config/fix.py"]
    )
    assert work == {"4.44.2": names, "4.45.2": names, "4.49.0": ["static-cache-config", results.TOGETHER]}


def test_later_checks_replace_the_stored_ones_and_the_page_gives_their_commit(tmp_path):
    first = {"beam-done-mask": check("fixed", "1 tests failed"), results.TOGETHER: check("passed")}
    results.save(results.Results(["4.50.0", "4.50.3"], {"4.50.0": first}), file := tmp_path / "results.json")
    stored = results.load(file)
    assert stored.by_release == {"4.50.0": first}
    stored.add("4.50.0", {"beam-done-mask": check()}, "def5678")
    text = support_page.render(stored)
    assert "were not run: 4.50.3." in text
    assert all(f"1 at `{commit}`" in text for commit in ("abc1234", "def5678"))
    assert "passed on 1 releases.\nNo check failed." in text


def test_a_release_that_cannot_be_installed_fails_and_stays_due(tmp_path):
    def cannot_install(release):
        raise RuntimeError(f"no {release}")

    work, stored = {"4.50.3": ["beam-done-mask"]}, results.Results([], {})
    for release, seen in run(SimpleNamespace(python="", variables=cannot_install), work, tmp_path, 1):
        stored.add(release, seen, "abc1234")
    assert stored.releases_with("beam-done-mask", results.FAILED) == ["4.50.3"]
    assert "no 4.50.3" in (tmp_path / "4.50.3.log").read_text()
    assert plan.due(work, stored.by_release) == work


def test_the_page_has_the_commit_and_the_failures():
    checks = {"4.50.0": check(), "4.50.3": check(), "4.52.4": check("fixed", "2 tests failed")}
    text = support_page.render(results.Results([], {on: {"beam-done-mask": found} for on, found in checks.items()}))
    assert "3 at `abc1234`" in text
    assert "| `beam-done-mask` | 4.50.0 to 4.50.3 |  |  | 4.52.4 |" in text
    assert "- `beam-done-mask` on 4.52.4: 2 tests failed." in text

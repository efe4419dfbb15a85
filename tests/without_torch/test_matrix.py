import json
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


def test_again_runs_what_failed_what_is_missing_and_what_is_named():
    everything = dict.fromkeys(["4.49.0", "4.50.0", "4.50.3"], ("one", "two"))
    passed, failed = {"problems": []}, {"problems": ["1 tests failed"]}
    found = {"4.49.0": {"one": passed, "two": passed}, "4.50.0": {"one": failed, "two": passed}}
    assert plan.again(everything, found, []) == {"4.50.0": ["one"], "4.50.3": ["one", "two"]}
    assert plan.again(everything, found, ["two"])["4.49.0"] == ["two"]
    assert plan.again(everything, found, ["4.49.0"])["4.49.0"] == ["one", "two"]


def test_later_results_replace_a_full_runs_and_the_page_gives_their_commit(tmp_path):
    first = {"beam-done-mask": {"problems": ["1 tests failed"]}, results.TOGETHER: {"problems": []}}
    (tmp_path / "4.50.0.json").write_text(json.dumps({"results": first}))
    later = {"4.50.0": {"results": {"beam-done-mask": {"verdict": "fixed", "problems": []}}}}
    results.add_to(tmp_path, later, "def5678")
    by_release = results.of_each_release(tmp_path, AVAILABLE)
    text = support_page.render(results.summarize("abc1234", ["a machine"], {}, by_release, ["4.50.3"]))
    assert "were not run: 4.50.3." in text
    assert "1 at `def5678`" in text
    assert "passed on 1 releases.\nNo check failed." in text


def test_a_resumed_run_keeps_what_it_has_and_tries_again_what_did_not_run(tmp_path):
    def cannot_install(release):
        raise RuntimeError(f"no {release}")

    done = {"results": {"beam-done-mask": {"verdict": "fixed", "problems": []}}}
    (tmp_path / "4.50.0.json").write_text(json.dumps(done))
    environment, work = (
        SimpleNamespace(python="", variables=cannot_install),
        dict.fromkeys(AVAILABLE[3:5], ("beam-done-mask",)),
    )
    found = run(environment, work, tmp_path, 1, resumes=True)
    assert found == {"4.50.0": done, "4.50.3": {"results": {"beam-done-mask": {"problems": ["it did not run"]}}}}
    assert not (tmp_path / "4.50.3.json").exists()


def test_the_page_has_the_commit_and_the_failures():
    by_release = {
        release: {"beam-done-mask": {"verdict": "fixed", "problems": problems}, results.TOGETHER: {"problems": []}}
        for release, problems in (("4.50.0", []), ("4.50.3", []), ("4.52.4", ["2 tests failed"]))
    }
    text = support_page.render(results.summarize("abc1234", ["a machine"], {}, by_release))
    assert "commit `abc1234`" in text
    assert "| `beam-done-mask` | 4.50.0 to 4.50.3 |  |  | 4.52.4 |" in text
    assert "- `beam-done-mask` on 4.52.4: 2 tests failed." in text

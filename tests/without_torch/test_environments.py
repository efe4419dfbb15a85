import time
from concurrent.futures import ThreadPoolExecutor

from tools import environments


def test_a_release_that_two_sessions_ask_for_at_once_is_installed_once_and_whole(tmp_path, monkeypatch):
    installs = []

    class SlowInstaller(environments.Environment):
        def _run(self, *command):
            target = command[command.index("--target") + 1]
            installs.append(target)
            target.mkdir()
            time.sleep(0.2)
            (target / "transformers.py").touch()

    monkeypatch.setattr(environments, "HOME", tmp_path)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(SlowInstaller().variables, ["5.27.1"] * 2)

    assert first == second
    assert len(installs) == 1
    assert (tmp_path / "releases" / "5.27.1" / "site-packages" / "transformers.py").is_file()

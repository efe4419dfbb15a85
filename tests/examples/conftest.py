from tests.installs.builds import source, wheel  # noqa: F401

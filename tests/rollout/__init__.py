"""The recipes of docs/deployment.md, as they stand there, on an installed wheel: `nox -s rollout`."""

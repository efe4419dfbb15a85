"""Programs of the search that are kept as tests, since each tells a fix from a broken one: `nox -s corpus`."""

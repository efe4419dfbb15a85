"""Libraries that generate through transformers, run with and without `GENFIX=1` in an environment of their own."""

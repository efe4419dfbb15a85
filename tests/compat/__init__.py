"""What the releases dc274d9 and 2b8d531 promised: their interface, and the pickles made under them.

`released/` was written by `record.py` and `record_0_2_0.py`, each run on its commit.
"""

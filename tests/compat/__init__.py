"""What release dc274d9 promised: its interface, and the pickles made under it.

`released/` was written by `record.py`, run on that commit.
"""

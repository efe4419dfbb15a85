"""The same program, stock and patched, beside other people's code. They must agree wherever stock is right.

A new patch comes under this net through its targets and its demonstrations.
"""

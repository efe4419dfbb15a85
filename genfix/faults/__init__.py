"""One folder for each fault, as `SUBJECT/NAME/`.

- `__init__.py` has the record, and as its docstring the entry for the manual. It imports no torch.
- `fix.py` has the wrappers: plain functions, `wrapper(stock, self, ...)`, where `stock` is what they wrap. It loads
  while transformers is half imported, so it imports transformers only inside functions.
- `proof.py` has the doctor's demonstrations.

A module beside these folders is code that several fixes share.
"""

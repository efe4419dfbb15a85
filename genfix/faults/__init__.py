"""One folder for each fault, as `SUBJECT/NAME/`. No fault imports another; what they share is in `genfix.support`.

- `__init__.py` has the record, and as its docstring the entry for the manual. It imports no torch.
- `fix.py` has the wrappers: plain functions, `wrapper(stock, self, ...)`, where `stock` is the function that they wrap.
  It loads while transformers is half imported, so it imports transformers only inside functions.
- `proof.py` has the doctor's demonstrations.
"""

# COMPATIBILITY: pickles name the subjects of 0.2.0, such as `genfix.faults.beams`. They are found in this folder.
__path__.append(f"{__path__[0]}/../compat/subjects")

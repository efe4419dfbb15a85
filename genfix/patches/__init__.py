"""One module for each patch.

A wrapper is a plain function, `wrapper(stock, self, ...)`, where `stock` is the method that it wraps.
These modules load while transformers is half imported, so they import it only inside functions.
"""

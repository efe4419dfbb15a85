ADDED = property(lambda self: "added")


def mark(stock, /, *args, **kwargs):
    return "marked", stock(*args, **kwargs)

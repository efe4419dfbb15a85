def stamp(stock, /, *args, **kwargs):
    return "stamped", stock(*args, **kwargs)

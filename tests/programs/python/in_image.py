"""Takes 400 MiB, and needs none of the standard library."""


def load():
    return [b"x" * (number + (4 << 20)) for number in range(100)]


load()

"""Ways to damage a file. Each takes its path and a seeded Random."""

import shutil


def emptied(path, _):
    path.write_bytes(b"")


def removed(path, _):
    shutil.rmtree(path) if path.is_dir() else path.unlink()


def _used(data):
    return max(1, len(data.rstrip(b"\0")))


def cut(path, random):
    data = path.read_bytes()
    path.write_bytes(data[: random.choice([_used(data) - 1, random.randrange(_used(data))])])


def changed(path, random):
    """One byte. The lowest bit turns a digit into another, and an offset into its neighbour."""
    if data := bytearray(path.read_bytes()):
        data[random.randrange(_used(data))] ^= random.choice([1, random.randrange(1, 256)])
        path.write_bytes(data)


WAYS = (emptied, removed, cut, changed)

import time

import numpy as np

import pbfast


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def as_shown(pb, threshold=None):
    """The default PNG of a small picture: the odds, relative to those at the threshold."""
    threshold = threshold or pbfast.Detector().threshold
    return 255 * pb * (1 - threshold) / (pb * (1 - threshold) + (1 - pb) * threshold)


def assert_shows(path, pb, threshold=None):
    np.testing.assert_allclose(pbfast.read_image(path), as_shown(pb, threshold), atol=2.001)


def contents(folder):
    return {name: (folder / name).read_bytes() for name in files(folder)}


def identities(folder):
    """They change when a file is written again."""
    stats = {path.name: path.stat() for path in folder.glob("[!.]*")}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in stats.items()}


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)

"""Every public function and command that the other benchmarks leave out, on small and large input.

A command is timed as a process of its own, with its imports and its files.
"""

import shutil
from functools import cached_property

import cv2
import numpy as np
import PIL.Image
import pytest
import torch
from test_processes import command

import pbfast

SIZES = {"200x150": (200, 150), "4000x3000": (4000, 3000)}


class Case:
    """A photo at one size, and what the functions take that is made from it."""

    def __init__(self, photo, size, folder):
        self.photo = cv2.resize(photo, size, interpolation=cv2.INTER_CUBIC)
        self.path, self.out = folder / "photo.jpg", folder / "out"
        PIL.Image.fromarray(self.photo).save(self.path, quality=92)

    @cached_property
    def pb(self):
        return pbfast.pblite(self.photo)

    @cached_property
    def tree(self):
        return pbfast.hierarchy(self.photo)

    @cached_property
    def labels(self):
        return self.tree.cut(n=20)

    @cached_property
    def tensor(self):
        return torch.from_numpy(self.photo).permute(2, 0, 1) / 255

    def command(self, *arguments):
        shutil.rmtree(self.out, ignore_errors=True)
        command(*arguments, "-o", self.out)


JOBS = {
    "read_image": lambda c, run: pbfast.read_image(c.path),
    "pblite, a tensor": lambda c, run: pbfast.pblite(c.tensor),
    "pblite, soft": lambda c, run: pbfast.pblite(c.photo, thin=False),
    "stages, with Tg": lambda c, run: pbfast.stages(c.photo).texton_gradient,
    "fit_vocabulary": lambda c, run: pbfast.fit_vocabulary([c.photo] * 4),
    "regions": lambda c, run: pbfast.regions(c.photo),
    "hierarchy, with ucm": lambda c, run: pbfast.hierarchy(c.photo).ucm,
    "superpixels": lambda c, run: pbfast.superpixels(c.photo),
    "outlines": lambda c, run: pbfast.outlines(c.photo),
    "polygons": lambda c, run: pbfast.polygons(c.labels),
    "score": lambda c, run: pbfast.score([c.pb], [c.labels], thresholds=9, regions=True),
    "score_regions": lambda c, run: pbfast.score_regions([c.tree], [c.labels]),
    "score_superpixels": lambda c, run: pbfast.score_superpixels([c.labels], [c.labels]),
    "explain": lambda c, run: pbfast.explain(c.photo),
    "predict": lambda c, run: pbfast.predict(run, c.photo),
    "gradcam": lambda c, run: pbfast.gradcam(run, c.photo),
    "pbfast detect": lambda c, run: c.command("detect", c.path),
    "pbfast detect --overlay": lambda c, run: c.command("detect", c.path, "--overlay"),
    "pbfast detect --format svg": lambda c, run: c.command("detect", c.path, "--format=svg"),
    "pbfast segment": lambda c, run: c.command("segment", c.path),
    "pbfast segment --format svg": lambda c, run: c.command("segment", c.path, "--format=svg"),
    "pbfast explain": lambda c, run: c.command("explain", c.path),
    "pbfast predict": lambda c, run: command("predict", run, c.path),
    "pbfast gradcam": lambda c, run: c.command("gradcam", run, "--images", c.path),
}


@pytest.fixture(scope="module")
def cases(photos, tmp_path_factory):
    return {n: Case(photos[-1], size, tmp_path_factory.mktemp(n)) for n, size in SIZES.items()}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A classifier of 8-bit images, whose accuracy does not matter."""
    folder, rng = tmp_path_factory.mktemp("run"), np.random.default_rng(0)
    for i in range(20):
        (folder / f"data/{i % 2}").mkdir(parents=True, exist_ok=True)
        noise = rng.integers(256, size=(32, 32, 3), dtype=np.uint8)
        PIL.Image.fromarray(noise).save(folder / f"data/{i % 2}/{i}.png")
    return pbfast.train("fastnet", folder / "data", folder / "run", epochs=1).path


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("job", JOBS)
def test_on_a_photo(timed, cases, run, job, size):
    timed(job, size, lambda case: JOBS[job](case, run), [cases[size]], seconds=0.1)

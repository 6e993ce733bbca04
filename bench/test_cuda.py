"""Batches of 481x321 photos on a GPU."""

import numpy as np
import pytest
import targets
import torch

import pbfast

pytestmark = [
    pytest.mark.cuda,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU"),
]


@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_batches(race, note, photos, combine):
    wide = [np.rot90(p) if p.shape[0] > p.shape[1] else p for p in photos]
    batch = torch.tensor(np.array((wide * 128)[:128]), device="cuda").movedim(-1, 1)

    def detect(images):
        pbfast.pblite(images, combine=combine)
        torch.cuda.synchronize()

    job = f"{combine}, {torch.cuda.get_device_name()}"
    times = race({job: {f"batch of {n}": (detect, [batch[:n]]) for n in (1, 16, 128)}})
    rate = 128 / times[job]["batch of 128"]
    note(f"{job}: {rate:,.0f} images/s (goal on an H100: {targets.CUDA_IMAGES_A_SECOND:,})")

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


@pytest.mark.parametrize("count", [1, 16, 128])
@pytest.mark.parametrize("combine", ["learned", "classic"])
def test_batches(timed, benchmark, note, turn, photos, combine, count):
    wide = [np.rot90(p) if p.shape[0] > p.shape[1] else p for p in photos]
    batch = torch.tensor(np.array((wide * count)[:count]), device="cuda").movedim(-1, 1)

    def detect(images):
        pbfast.pblite(images, combine=combine)
        torch.cuda.synchronize()

    job = f"{combine}, {torch.cuda.get_device_name()}"
    timed(job, f"batch of {count}", detect, [batch], seconds=2)
    if count == 128:
        rate, goal = count / benchmark.stats.stats.median, targets.CUDA_IMAGES_A_SECOND
        note(f"{job}, turn {turn + 1}: {rate:,.0f} images/s (goal on an H100: {goal:,})")

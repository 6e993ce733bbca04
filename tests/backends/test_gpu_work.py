"""What the torch back end asks of a GPU, counted on the CPU with pieces of a GPU's size."""

import weakref
from functools import partial

import numpy as np
import pytest
import torch
from device_work import counting, size, tensors
from hypothesis import given
from hypothesis import strategies as st
from strategies import rngs
from torch.utils._python_dispatch import TorchDispatchMode

import pbfast
from pbfast import arrays, backends
from pbfast.backends import torch as torch_backend
from pbfast.classic.clustering import fit_centres, fit_side_by_side


@pytest.fixture
def large_pieces(monkeypatch):
    monkeypatch.setattr(torch_backend, "_CPU_PIXELS", 1 << 24)


def batch_of(*pictures):
    return torch.tensor(np.array(pictures)).movedim(-1, 1) / 255


def work_of(batch, **options):
    """Of a second call, when all that is kept on the device is there."""
    pbfast.pblite(batch, backend="torch", **options)
    with counting() as work:
        pbfast.pblite(batch, backend="torch", **options)
    return work


def test_the_default_takes_few_steps_for_a_batch_of_any_size(large_pieces, photo):
    small = photo[40:104, 30:94]
    one = work_of(batch_of(small))
    many = work_of(batch_of(small, small // 3, np.zeros_like(small), *[small[::-1]] * 9))
    for work in (one, many):
        assert work.operations + work.views <= 1000
        assert 0 < work.reads <= 5
        assert work.uploads == 0
    assert many.operations <= one.operations + 30


def test_the_default_moves_few_bytes(large_pieces, photo_path):
    work = work_of(batch_of(*[pbfast.read_image(photo_path)[:481, 96:417]] * 2))
    assert 0.1 < work.gigabytes / 2 <= 0.6


def test_classic_takes_few_steps_and_no_more_for_a_flat_image(large_pieces, photo):
    photos = work_of(batch_of(photo, photo[::-1]), combine="classic")
    assert photos.operations <= 1500
    assert photos.reads <= 50
    assert photos.uploads <= 10
    mixed = work_of(batch_of(photo, np.full_like(photo, 70), photo[::-1]), combine="classic")
    assert mixed.operations <= photos.operations + 50


@given(
    rngs,
    st.lists(st.tuples(*[st.integers(1, top) for top in (3000, 5, 70)]), min_size=1, max_size=3),
)
def test_fitting_side_by_side_changes_no_centre(rng, sizes):
    engine = backends.choose("torch")
    # Whole numbers keep the seeding's sums exact.
    sets = [
        torch.tensor(rng.integers(900, size=(2, n, d)), dtype=torch.float32) for n, d, _ in sizes
    ]
    tasks = [(x, k, np.random.default_rng(k)) for x, (_, _, k) in zip(sets, sizes, strict=True)]
    for (points, k, _), fit in zip(tasks, fit_side_by_side(tasks, engine), strict=True):
        alone = fit_centres(points[1], k, np.random.default_rng(k), engine)
        assert fit.is_plain[1] == (len(alone) < k)
        if not fit.is_plain[1]:
            assert (fit.centres[1] - alone).abs().median() < 0.01


def test_hysteresis_takes_few_steps_along_a_long_chain():
    ridges = torch.zeros(41, 300)
    ridges[::2], ridges[1::4, -1], ridges[3::4, 0] = 0.3, 0.3, 0.3
    ridges[-1, 150] = 1
    with counting() as work:
        backends.choose("torch").kernels.hysteresis(ridges, 0.9, 0.2, 1, ridges)
    assert ridges.sum() > 6000
    assert work.reads < 50


def test_many_clusters_take_no_more_memory_than_few(monkeypatch):
    monkeypatch.setattr(torch_backend, "_CPU_PIXELS", 1 << 15)
    points = torch.rand(30_000, 1)
    with counting() as work:
        _, labels = pbfast.kmeans(points, 256, backend="torch")
    assert len(labels.unique()) == 256
    assert work.largest < 30_000 * 256 * 4 / 5


@pytest.mark.parametrize(("free", "pieces"), [(1 << 36, 1), (1 << 30, 4)])
def test_pieces_follow_the_free_memory(monkeypatch, free, pieces):
    monkeypatch.setattr(torch_backend.devices, "checked", torch.device)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free // 2, 1 << 37))
    monkeypatch.setattr(torch.cuda, "memory_reserved", lambda _: free)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: free // 2)
    engine, batch = backends.choose(device="cuda"), np.empty((12, 321, 481, 0))
    assert (
        engine.over_batch(lambda piece, _: len(piece), batch, 321 * 481) == [12 // pieces] * pieces
    )


class Scarce(TorchDispatchMode):
    """Runs out of memory, as CUDA does, when the live tensors pass a limit."""

    def __init__(self, limit):
        super().__init__()
        self.limit, self.refusals, self.peak = limit, 0, 0
        self.live = weakref.WeakKeyDictionary()

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if not function.is_view and not function._schema.is_mutable:
            self.live |= {one.untyped_storage(): size(one) for one in tensors(result)}
        self.peak = max(self.peak, used := sum(self.live.values()))
        if used > self.limit:
            self.refusals += 1
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return result


JOBS = {
    "batch": lambda photo: pbfast.pblite(batch_of(*[photo, photo[::-1]] * 3), backend="torch"),
    "one image": partial(pbfast.pblite, combine="classic", backend="torch"),
    "kmeans": lambda photo: pbfast.kmeans(photo.reshape(-1, 3), 32, backend="torch")[0] / 255,
    "half discs": lambda photo: pbfast.half_disc_gradient(
        photo[..., 0] // 32, [4], backend="torch"
    ),
}


@pytest.mark.parametrize("job", JOBS)
def test_running_out_of_memory_halves_the_piece_and_goes_on(large_pieces, photo, job):
    pbfast.pblite(photo[:8, :8], backend="torch")  # the weights stay
    with Scarce(np.inf) as plenty:
        want = JOBS[job](photo)
    with Scarce(0.7 * plenty.peak) as scarce:
        got = JOBS[job](photo)
    assert scarce.refusals
    assert np.mean(np.abs(np.asarray(got - want)) > 0.03) < 0.003


@pytest.mark.cuda
def test_a_batch_and_many_clusters_fit_a_gpu_with_little_room(photo):
    batch, points = batch_of(photo).cuda().expand(512, -1, -1, -1), torch.rand(1 << 21, 3).cuda()
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**29) / total)
    try:
        maps, (_, labels) = pbfast.pblite(batch), pbfast.kmeans(points, 1024)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert ((maps - pbfast.pblite(batch[0])).abs() > 0.03).float().mean() < 0.003
    assert len(labels.unique()) == 1024


def test_too_little_memory_for_anything_is_one_line(photo):
    with Scarce(1 << 20), pytest.raises(MemoryError, match=r"could not allocate 2\.00 GiB"):
        pbfast.pblite(photo, backend="torch")


class NoFloat64(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        assert all(one.dtype != torch.float64 for one in tensors([arguments, result])), function
        return result


def test_float64_keeps_its_digits_on_a_device_without_it(monkeypatch, photo):
    monkeypatch.setattr(arrays, "has_float64", lambda array: not arrays.is_tensor(array))
    far = photo + 1e12  # in float32, this is flat
    groups = np.arange(600) % 3
    with NoFloat64():
        maps = [pbfast.pblite(far, combine=c, backend="torch") for c in ("learned", "classic")]
        centres, labels = pbfast.kmeans(groups + 1e12, 3, backend="torch")
        gradient = pbfast.half_disc_gradient(far[..., 0] // 32, [2], backend="torch")
        pbfast.fit_vocabulary(photo / 255, backend="torch")
    for got, combine in zip(maps, ("learned", "classic"), strict=True):
        want = pbfast.pblite(photo, combine=combine, backend="torch")
        assert np.mean(np.abs(got - want) > 0.03) < 0.01
    assert len(set(zip(groups, labels, strict=True))) == len(set(labels)) == 3
    np.testing.assert_allclose(centres, 1e12)
    want = pbfast.half_disc_gradient(photo[..., 0] // 32, [2])
    np.testing.assert_allclose(gradient, want, atol=1e-5)

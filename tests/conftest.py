import os
import shutil
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from hypothesis import HealthCheck, settings
from matplotlib.cbook import get_sample_data

import pbfast
from pbfast import backends
from pbfast.backends import _kernels

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

INSTRUCTION_SETS = ["baseline", "avx2", "avx512", "avx512vnni"]
TORCH = ["torch", pytest.param("cuda", marks=pytest.mark.cuda)]


@pytest.fixture(autouse=True)
def seeded_torch():
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA GPU")


def select(name, monkeypatch):
    if name not in INSTRUCTION_SETS:
        return name
    if name not in _kernels.builds():
        pytest.skip(f"this CPU lacks {name}")
    monkeypatch.setenv("PBFAST_ISA", name)
    return "native"


@pytest.fixture(params=["numpy", "numba", "torch", *INSTRUCTION_SETS])
def backend(request, monkeypatch):
    """Each back end's name, the native one once for each instruction set."""
    return select(request.param, monkeypatch)


@pytest.fixture(params=["numba", *TORCH, *INSTRUCTION_SETS])
def engine(request, monkeypatch):
    """Each engine but that of the numpy back end, which they are compared with."""
    if request.param == "cuda":
        return backends.choose(device="cuda")
    return backends.choose(select(request.param, monkeypatch))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(params=INSTRUCTION_SETS)
def native(request, monkeypatch):
    """The kernels of each native build."""
    select(request.param, monkeypatch)
    return _kernels.builds()[request.param]


@pytest.fixture(scope="session")
def photo_path():
    return Path(get_sample_data("grace_hopper.jpg", asfileobj=False))


@pytest.fixture
def photo(photo_path):
    """(150, 128, 3) uint8."""
    return pbfast.read_image(photo_path)[::4, ::4].copy()


@pytest.fixture(scope="session")
def stored():
    """Files that release 0.3.0 wrote."""
    return Path(__file__).parent / "stored" / "0.3.0"


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("PBFAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; PBFAST_DATA names their folder")
    return folder


@pytest.fixture(scope="session")
def online():
    """The backbone of "accurate" comes from a hub."""
    try:
        pbfast.pblite(np.eye(4), weights="accurate")
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def shapes_folder(tmp_path_factory):
    """Red discs and blue bars on noise, as {train,test}/{images,masks}/<class>/*.png."""
    root, rng = tmp_path_factory.mktemp("shapes"), np.random.default_rng(0)
    for part, count in (("train", 16), ("test", 4)):
        for name, color in (("bar", (30, 60, 240)), ("disc", (240, 40, 30))):
            for i in range(count):
                y, x = np.mgrid[:40, :40] - rng.integers(14, 26, (2, 1, 1))
                mask = np.hypot(y, x) < 9 if name == "disc" else (abs(y) < 4) & (abs(x) < 13)
                image = np.where(mask[..., None], color, rng.integers(60, 180, (40, 40, 3)))
                for kind, picture in (("images", image), ("masks", 255 * mask)):
                    (folder := root / part / kind / name).mkdir(parents=True, exist_ok=True)
                    PIL.Image.fromarray(picture.astype(np.uint8)).save(folder / f"{i}.png")
    return root


@pytest.fixture
def own_shapes(shapes_folder, tmp_path):
    """A copy that a test may spoil."""
    return shutil.copytree(shapes_folder, tmp_path / "shapes")


@pytest.fixture(scope="session")
def trained(shapes_folder, tmp_path_factory):
    return pbfast.train(
        "simple", shapes_folder, tmp_path_factory.mktemp("runs") / "plain", epochs=20
    )

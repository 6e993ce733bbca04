import os
import subprocess
import sys

import numpy as np

import pbfast

WITHOUT_NATIVE = "import sys; sys.modules['pbfast.backends._kernels'] = None\n"


def python(code, **environment):
    command = [sys.executable, "-W", "error", "-c", WITHOUT_NATIVE + code]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_numba_takes_over_where_the_kernels_are_not_built_and_compiles_once(photo_path):
    assert "(numba, " in python("from pbfast.cli import app; app(['--version'])")
    want = pbfast.pblite(photo_path, backend="numba").sum()
    code = f"import pbfast; print(pbfast.pblite({str(photo_path)!r}).sum())"
    printed = python(code, NUMBA_DEBUG_CACHE="1")
    assert np.float32(printed.split()[-1]) == want
    assert "data loaded" in printed
    assert "data saved" not in printed


def test_it_works_with_no_place_for_the_cache(tmp_path):
    (tmp_path / "file").touch()
    printed = python(
        "import pbfast; print(pbfast.correlate([[1, 2]], [[3]]).round().tolist())",
        NUMBA_CACHE_LOCATOR_CLASSES="UserWideCacheLocator",
        HOME=str(tmp_path / "file"),
        XDG_CACHE_HOME=str(tmp_path / "file"),
    )
    assert printed == "[[[3.0, 6.0]]]\n"

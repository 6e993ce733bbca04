import re
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from matplotlib.figure import Figure

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [
    pytest.param(code, id=page.name)
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


def holds_a_result(value):
    if isinstance(value, dict | list):
        return any(map(holds_a_result, value.values() if isinstance(value, dict) else value))
    return isinstance(value, Figure) or (hasattr(value, "shape") and value.any())


@pytest.mark.parametrize("code", EXAMPLES)
def test_an_example_runs_and_computes_something(
    code, photo_path, shapes_folder, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    shutil.copy(photo_path, "photo.jpg")
    shutil.copytree(shapes_folder, "objects")
    for name in ("first.png", "second.png"):
        PIL.Image.fromarray(np.eye(600, 512, dtype=bool)).save(name)
    names = {}
    exec(code, names)
    assert any(holds_a_result(value) for name, value in names.items() if name != "__builtins__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

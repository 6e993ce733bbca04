import ast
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


def computed_names(code):
    """Those that come from a call of pbfast, other than reading a file, or from such names."""
    names = set()
    for node in ast.parse(code).body:
        if isinstance(node, ast.Assign):
            calls = set(re.findall(r"pbfast\.(\w+)", ast.unparse(node.value))) - {"read_image"}
            if calls or names & names_in(node.value):
                names |= names_in(*node.targets)
    return names


def names_in(*nodes):
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def test_an_examples_inputs_do_not_count_as_results():
    code = "a = pbfast.read_image(p); b = a.mean(2); c = pbfast.pblite(b); d, e = c > 0.1"
    assert computed_names(code) == {"c", "d", "e"}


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
    assert any(holds_a_result(names[name]) for name in computed_names(code))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

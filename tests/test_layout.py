import ast
import re
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = re.findall(
    r"^\| `pbfast/(\w+)(?:/|\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"), re.M
)
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.glob("pbfast/**/*.py")
}


def imported(module):
    for node in ast.walk(ast.parse(MODULES[module].read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module in MODULES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def depth(module):
    name = module.split(".")[1]
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_imports_run_down_the_table_of_the_architecture_page():
    graph = {
        module: set(imported(module)) for module in MODULES.keys() - {"pbfast", "pbfast.__main__"}
    }
    assert not [(a, b) for a in graph for b in graph[a] if depth(b) < depth(a)]
    assert set(TopologicalSorter(graph).static_order()) == graph.keys()  # a cycle would raise


def test_few_modules_lie_loose_and_no_two_have_one_name():
    named = [path for path in MODULES.values() if not path.stem.startswith("__")]
    assert sum(path.parent.name == "pbfast" for path in named) <= 6
    assert [name for name, count in Counter(p.name for p in named).items() if count > 1] == []

"""The direction of imports, as `docs/architecture.md` gives it."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from helpers import ROOT

LAYERS = """errors tasks utils metrics recipes text hub data runs models runtime detectors training reports
    device_check scan cli"""
WITHOUT_TORCH = "errors tasks utils metrics recipes text data hub runs reports scan"
FILES = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in (ROOT / "codedetect").rglob("*.py")}
MODULES = {name.removesuffix(".__init__"): path for name, path in FILES.items()}


def imports_of(module, nodes=ast.walk):
    path = MODULES[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for node in nodes(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{x.name}" if f"{base}.{x.name}" in MODULES else base for x in node.names)


def layer_of(module):
    return next(iter(module.split(".")[1:]), None) if module.startswith("codedetect") else None


INNER = [module for module in MODULES if layer_of(module) not in (None, "__main__")]


def test_imports_point_one_way():
    order = LAYERS.split()
    for module in INNER:
        for name in filter(layer_of, imports_of(module)):
            assert order.index(layer_of(name)) <= order.index(layer_of(module)), f"{module} imports {name}"
            assert (layer_of(module), layer_of(name)) != ("scan", "training")


def test_no_modules_import_each_other():
    TopologicalSorter({module: set(imports_of(module)) & set(INNER) for module in INNER}).prepare()


def test_the_light_layers_import_nothing_heavy_at_their_top():
    heavy = {"torch", "transformers", "accelerate", "evaluate", "models", "runtime", "training"}
    for module in INNER:
        if layer_of(module) in (*WITHOUT_TORCH.split(), "cli"):
            assert not heavy & {layer_of(x) or x.split(".")[0] for x in imports_of(module, ast.iter_child_nodes)}, (
                module
            )


def test_nothing_imports_a_mock_or_a_module_that_windows_lacks():
    for module in MODULES:
        assert not {"unittest.mock", "resource", "fcntl", "pwd", "grp", "termios"} & set(imports_of(module)), module

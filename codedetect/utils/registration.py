"""Make `import codedetect` enough for the Auto classes, without making it import torch."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _RegisteringLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        import_module("codedetect.models")


class _TransformersFinder(MetaPathFinder):
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "transformers" else None
        if spec and spec.origin:
            spec.loader = _RegisteringLoader(name, spec.origin)
        return spec


def register_with_transformers() -> None:
    """Register our classes now if transformers is loaded, and otherwise as soon as it is."""
    if "transformers" in sys.modules:
        import_module("codedetect.models")
    else:
        sys.meta_path.insert(0, _TransformersFinder())

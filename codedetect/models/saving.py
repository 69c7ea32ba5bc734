"""Saving a model together with the code that it needs under `trust_remote_code=True`."""

import re
from pathlib import Path
from typing import Any

from . import modeling

_RELATIVE_IMPORT = re.compile(r"^from (\.\.text)?\.(\w+) import", re.MULTILINE)


def code_files() -> dict[str, str]:
    """The source of the model and all that it imports, by file name.

    Remote code can import only its siblings, so imports from `..text` are rewritten.
    """
    sources: dict[str, str] = {}
    waiting = [Path(__file__).with_name("modeling.py")]
    while waiting:
        path = waiting.pop()
        if path.name not in sources:
            source = path.read_text(encoding="utf-8")
            sources[path.name] = _RELATIVE_IMPORT.sub(r"from .\2 import", source)
            for outside, module in _RELATIVE_IMPORT.findall(source):
                waiting.append((path.parent.parent / "text" if outside else path.parent) / f"{module}.py")
    return sources


class CodeDetectModel(modeling.CodeDetectModel):
    __doc__ = modeling.CodeDetectModel.__doc__

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        if is_main_process:
            Path(save_directory).mkdir(parents=True, exist_ok=True)
            sources = code_files()
            for name, source in sources.items():
                Path(save_directory, name).write_text(source, encoding="utf-8")
            self.config.code_files = sorted(sources)
        super().save_pretrained(save_directory, is_main_process=is_main_process, **kwargs)

"""Whether the time to lex, clean, scan and read grows faster than the input, on inputs made to be awkward."""

import json
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from codedetect.data.tables import Table
from codedetect.detectors.detector import Detector
from codedetect.errors import InputError
from codedetect.text.cleaning import clean
from codedetect.text.lexer import BRACES, SCRIPT, has_code
from codedetect.text.prefix import structural_prefix
from codedetect.text.sourcefiles import is_generated
from codedetect.text.views import delexicalise

from .figures import spread

FRAGMENTS = (
    *"\"'`\\#/*{}[]();:,=@<>-.\t\n\r é\u0301\u200b1a",
    *('"""', "'''", "/*", "*/", "//", "/*i*/ ", "\n\n", "// c\n", "# c\n", "x;\n", "def ", "if ", "<?php", "class "),
    *("copyright", "author:", "by ", "claude", "a@b", "generated ", "/* licence */ ", "/*author:*/", "# by ai\n"),
    *("id,code\n", '{"code": "x"}', '{"code":', "null", '""'),
)
_FACTOR = 8


def awkward_text(seed: int, size: int) -> str:
    """About `size` characters: two long runs, each of a few fragments repeated, with a few more around them."""
    rng = random.Random(seed)
    parts = ["".join(rng.choices(FRAGMENTS, k=rng.randint(place % 2, 2))) for place in range(5)]
    return "".join(part * (size // 2 // len(part) if place % 2 else 1) for place, part in enumerate(parts))


def operations(scratch: Path) -> dict[str, Callable[[str], object]]:
    detector = Detector.from_pretrained()

    def read_table(name: str, text: str) -> int:
        (scratch / name).write_text(text, encoding="utf-8", newline="")
        with suppress(InputError):
            return sum(1 for _ in Table(scratch / name))
        return 0

    return {
        "lexing": lambda text: [delexicalise(text, dialect) for dialect in (SCRIPT, BRACES)],
        "prefix": lambda text: (structural_prefix(text), has_code(text)),
        "cleaning": lambda text: (clean(text), clean(text, keep_opening=False), is_generated("a.c", text)),
        "scanning": lambda text: detector.read_files([text]),
        "reading CSV": lambda text: [read_table("a.csv", start + text) for start in ("", "id,code\n")],
        "reading JSON": lambda text: [
            read_table("a.json", form) for form in (f"[{text}", json.dumps([{"code": text}]))
        ],
    }


def _seconds(operation: Callable[[str], object], text: str) -> float:
    start = time.process_time()
    operation(text)
    return time.process_time() - start


def measure_growth(inputs: int, rounds: int, scratch: Path, size: int = 12_000) -> Iterator[dict[str, Any]]:
    """For each operation, the input on which it is slowest, and how its time there grows with the size."""
    for name, operation in operations(scratch).items():
        seed = max(range(inputs), key=lambda seed: _seconds(operation, awkward_text(seed, size)))
        small, large = (
            [_seconds(operation, awkward_text(seed, size * times)) for _ in range(rounds)]
            for times in (_FACTOR, _FACTOR**2)
        )
        yield {
            "work": name,
            "slowest input": repr(awkward_text(seed, 40)[:40]),
            f"seconds for {size * _FACTOR**2:,} characters": spread(large),
            f"growth for {_FACTOR} times the size": spread(
                (x / max(y, 1e-9) for x, y in zip(large, small, strict=True)), ".1f"
            ),
        }

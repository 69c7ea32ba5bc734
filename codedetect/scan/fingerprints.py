"""The line hash by which GitHub recognises an alert that it has seen in an earlier upload."""

import re
from functools import reduce

_WINDOW = 100
_END_OF_FILE = "\uffff"


def line_hash(text: str, line: int) -> str:
    """SARIF's `primaryLocationLineHash` of a line, counted from 1, with the value that `upload-sarif` computes.

    It is a polynomial hash of the 100 UTF-16 units from the line's start, without spaces and tabs, followed by how
    many lines up to this one share those units.
    """
    squeezed = re.sub("[ \t]", "", text) + _END_OF_FILE + "\0" * _WINDOW
    starts = [0, *(found.end() for found in re.finditer("\n", squeezed))][:line]
    windows = [squeezed[at : at + _WINDOW].encode("utf-16-le", "surrogatepass")[: 2 * _WINDOW] for at in starts]
    value = reduce(lambda total, unit: (37 * total + unit) % 2**64, memoryview(windows[-1]).cast("H"), 0)
    return f"{value:x}:{windows.count(windows[-1])}"

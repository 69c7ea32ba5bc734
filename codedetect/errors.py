"""The one error that commands print without a traceback."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """Something that the user can mend. The message is one line and names the cause."""


def examples(values: Iterable[object], count: int = 3) -> str:
    """Quote the first few values, short and escaped, for an error message."""
    return ", ".join(repr(str(value)[:40]) for value in islice(values, count))


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)

"""Ways to turn a pattern into a style measure. `part` names the attribute of a `Skeleton` that it is matched in."""

import math
import re
from collections.abc import Callable

from .skeleton import Skeleton

Measure = Callable[[Skeleton], float]


def count(pattern: str, part: str = "shape") -> Measure:
    compiled = re.compile(pattern, re.MULTILINE)
    return lambda s: len(compiled.findall(getattr(s, part)))


def has(pattern: str, part: str = "shape") -> Measure:
    compiled = re.compile(pattern, re.MULTILINE)
    return lambda s: bool(compiled.search(getattr(s, part)))


def per_line(pattern: str, part: str = "shape") -> Measure:
    found = count(pattern, part)
    return lambda s: found(s) / len(s.lines)


def ratio(pattern: str, among: str) -> Measure:
    found, total = count(pattern), count(among)
    return lambda s: found(s) / max(total(s), 1)


def matching(pattern: str, part: str = "line_comments") -> Measure:
    match = re.compile(pattern).match
    return lambda s: sum(map(bool, map(match, getattr(s, part))))


def share(pattern: str, part: str = "line_comments") -> Measure:
    found = matching(pattern, part)
    return lambda s: found(s) / max(len(getattr(s, part)), 1)


def log(measure: Measure) -> Measure:
    return lambda s: math.log1p(measure(s))


def at_all(measure: Measure) -> Measure:
    return lambda s: measure(s) > 0


def how_many(*signs: Measure) -> Measure:
    """The logarithm of one more than the number of signs that a snippet shows."""
    return log(lambda s: sum(sign(s) > 0 for sign in signs))

"""What a model says of one text."""

from dataclasses import dataclass, field

from ..text.cleaning import Cleaned

MIN_LINES, MIN_CHARACTERS = 15, 300
MAX_SPANS = 3


@dataclass(frozen=True)
class Span:
    start_line: int  # from 1
    end_line: int  # inclusive
    score: float


@dataclass(frozen=True)
class Reading:
    score: float
    is_long_enough: bool
    spans: list[Span] = field(default_factory=list)  # the highest score first
    cues: list[str] = field(default_factory=list)


def is_long_enough(cleaned: Cleaned) -> bool:
    return len(cleaned.lines) - cleaned.lines.count("") >= MIN_LINES and len(cleaned.text) >= MIN_CHARACTERS

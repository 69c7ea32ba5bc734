"""A scan's results. They wait on disk, so that memory does not grow with the number of files."""

import heapq
import json
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from .fingerprints import line_hash
from .scanner import Scored, Skipped

Entry = dict[str, Any]  # as in the JSON output

CAUTION = (
    "A flag is a reason to look, not proof. Flags on one author's or project's files are not independent, "
    "and a file without a flag may still be an agent's."
)
_MAX_HIGHEST = 100


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown_score(score: float) -> str:
    """Never rounded to certainty."""
    return f"{min(max(score, 0.001), 0.999):.3f}"


def line_ranges(entry: Entry) -> str:
    return ", ".join(f"{span['start_line']}-{span['end_line']}" for span in entry["spans"])


class Report:
    """`threshold` is None for a model with no calibration. `files` and `skipped` are empty scratch files."""

    def __init__(self, model: str, fpr: float, threshold: float | None, files: IO[str], skipped: IO[str]) -> None:
        self.model, self.fpr, self.threshold = model, fpr, threshold
        self.verdicts, self.reasons = Counter[str](), Counter[str]()
        self.remarks: list[str] = []  # further sentences for the summary
        self.line_hashes: dict[str, str] = {}  # of each flagged file's first span, if its text was kept
        self._files, self._skipped = files, skipped
        self._highest: list[tuple[float, int, Entry, str | None]] = []

    def add(self, result: Scored | Skipped) -> None:
        if isinstance(result, Skipped):
            self.reasons[result.reason] += 1
            print(json.dumps({"path": result.path, "reason": result.reason}), file=self._skipped)
            return
        reading = result.reading
        is_flagged = self.threshold is not None and reading.score > self.threshold
        entry = {
            "path": result.path,
            "language": result.language,
            "score": reading.score,
            "verdict": "too_short" if not reading.is_long_enough else "flagged" if is_flagged else "not_flagged",
            "spans": [vars(span) for span in reading.spans],
            "cues": reading.cues,
        }
        self.verdicts[str(entry["verdict"])] += 1
        print(json.dumps(entry), file=self._files)
        if entry["verdict"] == "flagged" and result.text is not None:
            self.line_hashes[result.path] = line_hash(result.text, reading.spans[0].start_line)
        if reading.is_long_enough:
            push = heapq.heappush if len(self._highest) < _MAX_HIGHEST else heapq.heappushpop
            push(self._highest, (reading.score, -self.verdicts.total(), entry, result.text))

    def files(self) -> Iterator[Entry]:
        self._files.seek(0)
        return map(json.loads, self._files)

    def skipped(self) -> Iterator[Entry]:
        self._skipped.seek(0)
        return map(json.loads, self._skipped)

    def highest(self) -> list[tuple[Entry, str | None]]:
        """The files that score highest, with their text if it was kept."""
        return [(entry, text) for _, _, entry, text in sorted(self._highest, reverse=True)]

    def verdict_words(self, entry: Entry) -> str:
        if self.threshold is None and entry["verdict"] != "too_short":
            return "no verdict"
        return str(entry["verdict"]).replace("_", " ")

    @property
    def judged(self) -> int:
        return self.verdicts["flagged"] + self.verdicts["not_flagged"]

    @property
    def expected_by_chance(self) -> float | None:
        return None if self.threshold is None else self.fpr * self.judged

    def summary(self) -> list[str]:
        if self.expected_by_chance is None:
            first = (
                f"{counted(self.judged, 'file')} scored. This model has no threshold, so nothing is flagged: "
                "`codedetect calibrate` sets one."
            )
        else:
            chance = (
                f"{self.expected_by_chance:,.0f}" if self.expected_by_chance >= 10 else f"{self.expected_by_chance:.2g}"
            )
            first = (
                f"{self.verdicts['flagged']:,} of {counted(self.judged, 'file')} flagged. "
                f"At a false-positive rate of {self.fpr * 100:g}%, chance alone would flag about {chance}."
            )
        rest = [f"{self.verdicts['too_short']:,} too short to judge."] if self.verdicts["too_short"] else []
        if self.reasons:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in self.reasons.most_common())
            rest.append(f"{self.reasons.total():,} skipped: {reasons}.")
        return [first, *([" ".join(rest)] if rest else []), *self.remarks, CAUTION]

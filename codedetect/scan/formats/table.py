"""For a terminal. A large scan lists only what deserves a look, unless everything is asked for."""

from collections.abc import Iterable, Iterator

from ...utils.terminal import printable
from ..report import Entry, Report, line_ranges, shown_score

_FEW = 50
_VERY_FEW = 3  # with more files, only flagged ones show their cues


def _rows(report: Report, entries: Iterable[Entry]) -> Iterator[str]:
    for entry in entries:
        score = "" if entry["verdict"] == "too_short" else shown_score(entry["score"])
        lines = f"  (lines {line_ranges(entry)})" if entry["spans"] else ""
        yield f"{score:5}  {report.verdict_words(entry):11}  {printable(entry['path'])}{lines}\n"
        if entry["verdict"] == "flagged" or report.verdicts.total() <= _VERY_FEW:
            yield from (f"{'':22}{printable(cue)}\n" for cue in entry["cues"])


def render(report: Report, everything: bool) -> Iterator[str]:
    all_files = everything or report.verdicts.total() <= _FEW
    all_skipped = everything or (all_files and report.reasons.total() <= _FEW)
    yield f"{'score':5}  {'verdict':11}  file\n"
    if all_files:
        yield from _rows(report, report.files())
    elif report.threshold is None:
        yield from _rows(report, (entry for entry, _ in report.highest()[:_FEW]))
    else:
        yield from _rows(report, (entry for entry in report.files() if entry["verdict"] == "flagged"))
    for entry in report.skipped() if all_skipped else ():
        yield f"{'':5}  {'skipped':11}  {printable(entry['path'])} ({entry['reason']})\n"
    yield "\n" + "".join(f"{line}\n" for line in report.summary())
    if not all_skipped:
        yield "Pass --all to list every file.\n"

"""One page on a model's errors and calibration. It loads nothing and runs nothing, and the data's text stays text."""

import io
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ..data.gold import Gold
from ..data.tables import Table
from ..utils.files import write_text
from ..utils.terminal import GROUP_FOOTNOTE, GROUP_HEADER, group_row, printable
from .breakdown import Grouping
from .pages import render_page

MARK = b"<title>codedetect evaluate"
_ERRORS, _VALUES = 50, 100  # the most that the page shows, in all and of one column
_LINES, _WIDTH = 80, 300  # of one snippet
_BINS = 10


class Calibration(NamedTuple):
    """By bin of the stated probability, without empty bins."""

    rows: np.ndarray
    stated: np.ndarray  # the mean probability
    observed: np.ndarray  # how often it came true
    starts: np.ndarray

    @property
    def error(self) -> float:
        return float(np.average(abs(self.stated - self.observed), weights=self.rows))


def calibration_of(gold: np.ndarray, probabilities: np.ndarray) -> Calibration:
    """Of the second class if there are two, and otherwise of each row's likeliest class."""
    classes = np.ones_like(gold) if probabilities.shape[1] == 2 else probabilities.argmax(1)
    stated = probabilities[np.arange(len(gold)), classes]
    starts, bins, rows = np.unique(np.minimum(stated * _BINS // 1, _BINS - 1), return_inverse=True, return_counts=True)
    return Calibration(
        rows, np.bincount(bins, stated) / rows, np.bincount(bins, gold == classes) / rows, starts / _BINS
    )


def _plot(calibration: Calibration) -> bytes:
    figure = Figure((5.2, 5.6), layout="constrained")
    curve, sizes = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    curve.plot((0, 1), (0, 1), "--", color="0.6", label="a calibrated model")
    curve.plot(calibration.stated, calibration.observed, "o-", label="this model", clip_on=False)
    curve.set(ylabel="how often it was true", xlim=(0, 1), ylim=(0, 1))
    curve.legend(frameon=False, loc="upper left")
    bars = sizes.bar(calibration.starts, calibration.rows, 1 / _BINS, align="edge", edgecolor="white")
    sizes.bar_label(bars, fmt="{:,.0f}", size=7)
    sizes.margins(y=0.2)
    sizes.set(xlabel="the probability that the model gave", ylabel="rows")
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()


def confident_errors(gold: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Row numbers, the most confident first. The labels take turns, so that one kind of error cannot fill the page."""
    wrong = np.flatnonzero(gold != probabilities.argmax(1))
    wrong = wrong[np.argsort(-probabilities[wrong].max(1), kind="stable")]
    turns = np.zeros(len(wrong), int)
    for label in np.unique(gold[wrong]):
        turns[gold[wrong] == label] = np.arange(np.sum(gold[wrong] == label))
    return wrong[np.sort(turns.argsort(kind="stable")[:_ERRORS])]


def _mistaken_for(label: int, guesses: list[int], labels: Sequence[str]) -> list[tuple[str, int]]:
    wrong = Counter({labels[guess]: count for guess, count in enumerate(guesses) if count and guess != label})
    return wrong.most_common(3)


def _excerpt(code: str) -> str:
    lines = code.replace("\r\n", "\n").split("\n")
    shown = [printable(line[:_WIDTH].expandtabs(4)) + "…" * (len(line) > _WIDTH) for line in lines[:_LINES]]
    return "\n".join(shown + [f"… and {len(lines) - _LINES:,} more lines"] * (len(lines) > _LINES))


def write_error_page(
    path: Path,
    models: Sequence[str],
    table: Table,
    gold: Gold,
    probabilities: np.ndarray,
    metrics: dict[str, Any],
    groupings: dict[str, Grouping],
) -> None:
    labels, chosen = gold.task.labels, confident_errors(gold.labels, probabilities).tolist()
    wanted = set(chosen)
    records = {row: record for row, record in enumerate(table.records("id", "code")) if row in wanted}
    errors: dict[str, list[dict[str, Any]]] = {}
    for row in sorted(chosen, key=gold.labels.__getitem__):
        errors.setdefault(labels[gold.labels[row]], []).append(
            {
                "id": records[row]["id"],
                "predicted": labels[probabilities[row].argmax()],
                "probability": probabilities[row].max(),
                "columns": {name: group.values[group.places[row]] for name, group in groupings.items()},
                "code": _excerpt(records[row]["code"]),
            }
        )
    calibration = calibration_of(gold.labels, probabilities)
    page = render_page(
        "errors.html.jinja",
        file=table.path.name,
        models=models,
        labels=labels,
        metrics=metrics,
        mistakes=[_mistaken_for(label, row, labels) for label, row in enumerate(metrics["confusion"])],
        group_footnote=GROUP_FOOTNOTE,
        group_header=GROUP_HEADER,
        groups={name: [group_row(*x) for x in islice(by.items(), _VALUES)] for name, by in metrics["by"].items()},
        calibration=calibration,
        plot=_plot(calibration),
        errors=errors,
        wrong=np.count_nonzero(gold.labels != probabilities.argmax(1)),
    )
    write_text(path, page)

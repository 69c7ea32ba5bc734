"""Where in a file the linear model's log odds come from, and from what."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ...text.cleaning import Cleaned
from ..reading import MAX_SPANS, Span
from .features import FAMILIES, FAMILY_SHIFT, STYLE, UNQUOTABLE

_WIDTHS = np.array([6, 9, 13, 18, 25, 35, 50, 70])[:, None]  # of spans, in lines
_DILUTION = 0.35  # how a run's terms grow if it stands alone: 0.5 in theory, but that favours a lone comment
_FAINTEST_SPAN = 0.25  # as a share of the heaviest
_MAX_CUES, _FAINTEST_CUE = 3, 0.1  # in log odds


def sigmoid(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


def terms_by_line(files: list[Cleaned], ngrams: np.ndarray, starts: np.ndarray, terms: np.ndarray) -> list[np.ndarray]:
    """For each file, [families, lines]; from all that `find_ngrams` returns, and each one's term."""
    sizes = np.fromiter(map(len, chain.from_iterable(file.lines for file in files)), np.intp) + 1
    places = np.arange(len(sizes), dtype=np.int32).repeat(sizes).take(starts)
    families = (ngrams >> FAMILY_SHIFT) & (1 << (32 - FAMILY_SHIFT)) - 1
    sums = np.bincount(families * len(sizes) + places, terms, len(FAMILIES) * len(sizes))
    return np.split(
        sums.reshape(len(FAMILIES), -1), np.cumsum([len(file.lines) for file in files[:-1]], dtype=int), axis=1
    )


def find_spans(cleaned: Cleaned, by_line: np.ndarray, bias: float) -> list[Span]:
    """The runs of lines that would score highest if they stood alone."""
    count, numbers = len(by_line), cleaned.line_numbers
    sums, begins = np.concatenate([[0], by_line.cumsum()]), np.arange(count)
    ends = np.minimum(begins + _WIDTHS, count)
    lifts = (sums[ends] - sums[:-1]) * (count / np.minimum(_WIDTHS, count)) ** _DILUTION
    spans, floor = list[Span](), -np.inf
    while len(spans) < MAX_SPANS:
        width, first = divmod(int(lifts.argmax()), count)
        lift, end = lifts[width, first], int(ends[width, first])
        if lift <= floor:
            break
        floor = max(floor, _FAINTEST_SPAN * lift, 0)
        lifts[(begins < end) & (ends > first)] = -np.inf
        written = [numbers[line] for line in range(first, end) if cleaned.lines[line]] or [numbers[first]]
        spans.append(Span(written[0], written[-1], sigmoid(lift + bias)))
    return spans


def _with_examples(cues: list[str], cleaned: Cleaned, by_line: np.ndarray) -> Iterator[str]:
    """Point to a line by its number. A quotation could carry a key or a password into a CI log."""
    shown = set()
    for cue in cues:
        if cue in FAMILIES and cue not in UNQUOTABLE:
            first = FAMILIES.index(cue)
            terms = by_line[first : first + FAMILIES.count(cue)].sum(0)
            places = (at for at in terms.argsort()[:-6:-1] if terms[at] > 0 and len(cleaned.lines[at].strip()) > 5)
            if (place := next((at for at in places if at not in shown), None)) is not None:
                shown.add(place)
                cue = f"{cue}, as in line {cleaned.line_numbers[place]}"
        yield cue


def find_cues(
    cleaned: Cleaned, by_line: np.ndarray, usual: np.ndarray, style: np.ndarray, style_weights: np.ndarray
) -> list[str]:
    """What raises the score most above that of a usual human file. `style` is standardised about such a file."""
    lifts = dict.fromkeys(FAMILIES, 0.0)
    for cue, total, usual_total in zip(FAMILIES, by_line.sum(1).tolist(), usual.tolist(), strict=True):
        lifts[cue] += total - usual_total if total > 0 else 0
    for (high, low), value, weight in zip(STYLE.values(), style.tolist(), style_weights.tolist(), strict=True):
        lifts[high if value > 0 else low] = value * weight
    strongest = sorted(lifts, key=lambda cue: -lifts[cue])[:_MAX_CUES]
    return list(_with_examples([cue for cue in strongest if lifts[cue] > _FAINTEST_CUE], cleaned, by_line))

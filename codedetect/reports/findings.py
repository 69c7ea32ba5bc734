"""The two experiments that the papers lack, and how the papers' claims fare."""

from ..runs.estimates import Estimate, Term, combine
from .experiments import FACTORS
from .report import NOT_RUN, ReportTable, Results, Section, cells, departures_of, inline, measured, named

_SPLITS = ("validation", "test")
_COMPONENTS = ("prefix", "delexicalising", "token-dropout", "mixed-content")
_CHANGES = (("unfreezing the last layer", 1), ("the residual head", "residual"), ("class weights", "balanced"))


Sum = list[tuple[str, str, float]]  # of experiment, split and weight


def _effect(factor: int, split: str, sign: int = 1) -> Sum:
    """The mean over the four pairs of runs that differ in this factor alone."""
    on = _CHANGES[factor][1]
    return [(name, split, sign / (4 if key[factor] == on else -4)) for key, name in FACTORS.items()]


def _estimate(results: Results, terms: Sum) -> Estimate | None:
    return combine([Term(results[name], split, weight) for name, split, weight in terms])


def omega_factors(results: Results) -> ReportTable:
    rows = [
        [named(results, name, f"{'last layer trains' if layers else 'frozen'}, {head} head, weights: {weights}")]
        + [inline(measured(results[name], split)) for split in _SPLITS]
        for (layers, head, weights), name in FACTORS.items()
    ]
    for factor, (title, _) in enumerate(_CHANGES):
        rows.append(
            [f"Effect of {title}", *(inline(_estimate(results, _effect(factor, split)), "+") for split in _SPLITS)]
        )
    note = "An effect is the mean difference over the four pairs of runs that differ in that change alone."
    header = ["System", "Validation macro F1", "Test macro F1"]
    return ReportTable("Omega's three changes, apart", header, rows, [note])


def ucsc_components(results: Results) -> ReportTable:
    full = results["multiview"]
    systems = [
        ("multiview", "multiview", "predicted"),
        *((f"No {name.replace('-', ' ')}", f"multiview-no-{name}", "predicted") for name in _COMPONENTS),
        ("No ensemble", "multiview", "original_view"),
        ("None of them: baseline", "baseline", "predicted"),
    ]
    rows = []
    for title, name, predictions in systems:
        runs = results[name]
        scores = [combine([Term(runs, "test", 1, languages, predictions)]) for languages in ("su?", "s", "u")]
        change = combine([Term(runs, "test", predictions=predictions), Term(full, "test", -1)])
        rows.append(
            [named(results, name, title), *map(inline, scores), "" if title == "multiview" else inline(change, "+")]
        )
    header = ["System", "Test macro F1", "Seen languages", "Unseen languages", "Change from multiview"]
    return ReportTable("UCSC's components, out of distribution", header, rows)


def verdict(difference: Estimate | None) -> str:
    """For a claim that the difference is above zero."""
    if difference is None or difference.bounds is None:
        return NOT_RUN
    return "held" if difference.bounds[0] > 0 else "failed" if difference.bounds[1] < 0 else "within noise"


def _lead(first: str, second: str, split: str) -> Sum:
    return [(first, split, 1), (second, split, -1)]


_CLAIMS = {
    "Unfreezing helps in domain": {
        "partial − frozen, validation": _lead("partial", "frozen", "validation"),
        "the gain from unfreezing alone, validation": _effect(0, "validation"),
    },
    "Unfreezing hurts outside it": {
        "frozen − partial, test": _lead("frozen", "partial", "test"),
        "the loss from unfreezing alone, test": _effect(0, "test", -1),
    },
    "Multi-view closes the gap": {
        "multiview − baseline, test": _lead("multiview", "baseline", "test"),
        "baseline's drop from validation to test − multiview's": _lead("multiview", "baseline", "test")
        + _lead("baseline", "multiview", "validation"),
    },
    "Class weights rescue attribution": {
        "weighted − unweighted, validation": _lead("weighted", "unweighted", "validation")
    },
}


def claims(results: Results) -> ReportTable:
    rows = []
    for claim, measures in _CLAIMS.items():
        for measure, terms in measures.items():
            names, difference = [name for name, _, _ in terms], _estimate(results, terms)
            changes = departures_of(results, *names)
            title = f"{measure} ({', '.join(changes)})" if changes else measure
            seeds = str(min(len(results[name]) for name in names) or "")
            rows.append([claim, title, seeds, *cells(difference, "+"), verdict(difference)])
    note = "A claim held if the whole interval is above zero, and failed if it is all below."
    header = ["Claim", "Macro F1 of", "Seeds", "Ours", "95% interval", "Verdict"]
    return ReportTable("The papers' claims at this scale", header, rows, [note])


SECTIONS = {
    "omega_factors": Section(tuple(FACTORS.values()), omega_factors),
    "ucsc_components": Section(
        ("multiview", "baseline", *(f"multiview-no-{name}" for name in _COMPONENTS)), ucsc_components
    ),
    "claims": Section((*FACTORS.values(), "multiview", "baseline", "unweighted", "weighted"), claims, True),
}

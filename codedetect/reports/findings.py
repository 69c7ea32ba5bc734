"""The two experiments that the papers lack, and how the papers' claims fare."""

from .estimates import Estimate, Term, combine
from .experiments import FACTORS
from .omega import TEST_NOTE
from .report import NOT_RUN, ReportTable, Results, Section, cells, inline, measured

_SPLITS = ("validation", "test")
_COMPONENTS = ("prefix", "delexicalising", "token-dropout", "mixed-content")
_CHANGES = (("unfreezing the last layer", 1), ("the residual head", "residual"), ("class weights", "balanced"))


def _effect(results: Results, factor: int, split: str, sign: int = 1) -> Estimate | None:
    """The mean over the four pairs of runs that differ in this factor alone."""
    on = _CHANGES[factor][1]
    return combine(
        [Term(results[name], split, sign / (4 if key[factor] == on else -4)) for key, name in FACTORS.items()]
    )


def omega_factors(results: Results) -> ReportTable:
    rows = [
        [f"{'last layer trains' if layers else 'frozen'}, {head} head, weights: {weights}"]
        + [inline(measured(results[name], split)) for split in _SPLITS]
        for (layers, head, weights), name in FACTORS.items()
    ]
    for factor, (title, _) in enumerate(_CHANGES):
        rows.append([f"Effect of {title}", *(inline(_effect(results, factor, split), "+") for split in _SPLITS)])
    note = "An effect is the mean difference over the four pairs of runs that differ in that change alone."
    header = ["System", "Validation macro F1", "Test macro F1"]
    return ReportTable("Omega's three changes, apart", header, rows, [note, TEST_NOTE])


def ucsc_components(results: Results) -> ReportTable:
    full = results["multiview"]
    systems = [
        ("Full system", full, "predicted"),
        *((f"No {name.replace('-', ' ')}", results[f"multiview-no-{name}"], "predicted") for name in _COMPONENTS),
        ("No ensemble", full, "original_view"),
        ("None of them (baseline)", results["baseline"], "predicted"),
    ]
    rows = []
    for title, runs, predictions in systems:
        scores = [combine([Term(runs, "test", 1, languages, predictions)]) for languages in ("su?", "s", "u")]
        change = combine([Term(runs, "test", predictions=predictions), Term(full, "test", -1)])
        rows.append([title, *map(inline, scores), "" if title == "Full system" else inline(change, "+")])
    header = ["System", "Test macro F1", "Seen languages", "Unseen languages", "Change from the full system"]
    return ReportTable("UCSC's components, out of distribution", header, rows, [TEST_NOTE])


def verdict(difference: Estimate | None) -> str:
    """For a claim that the difference is above zero."""
    if difference is None or difference.bounds is None:
        return NOT_RUN
    return "held" if difference.bounds[0] > 0 else "failed" if difference.bounds[1] < 0 else "within noise"


def claims(results: Results) -> ReportTable:
    def lead(first: str, second: str, split: str) -> list[Term]:
        return [Term(results[first], split), Term(results[second], split, -1)]

    helps, hurts, closes = "Unfreezing helps in domain", "Unfreezing hurts outside it", "Multi-view closes the gap"
    tests = [
        (helps, "partial − frozen, validation", combine(lead("partial", "frozen", "validation"))),
        (helps, "the gain from unfreezing alone, validation", _effect(results, 0, "validation")),
        (hurts, "frozen − partial, test", combine(lead("frozen", "partial", "test"))),
        (hurts, "the loss from unfreezing alone, test", _effect(results, 0, "test", -1)),
        (closes, "multiview − baseline, test", combine(lead("multiview", "baseline", "test"))),
        (
            closes,
            "baseline's drop from validation to test − multiview's",
            combine(lead("multiview", "baseline", "test") + lead("baseline", "multiview", "validation")),
        ),
        (
            "Class weights rescue attribution",
            "weighted − unweighted, validation",
            combine(lead("weighted", "unweighted", "validation")),
        ),
    ]
    rows = [[claim, measure, *cells(difference, "+"), verdict(difference)] for claim, measure, difference in tests]
    note = "A claim held if the whole interval is above zero, and failed if it is all below."
    return ReportTable(
        "The papers' claims at this scale", ["Claim", "Macro F1 of", "Ours", "95% interval", "Verdict"], rows, [note]
    )


SECTIONS = {
    "omega_factors": Section(tuple(FACTORS.values()), omega_factors),
    "ucsc_components": Section(
        ("multiview", "baseline", *(f"multiview-no-{name}" for name in _COMPONENTS)), ucsc_components
    ),
    "claims": Section((*FACTORS.values(), "multiview", "baseline", "unweighted", "weighted"), claims),
}

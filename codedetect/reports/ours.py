"""The ablations of our own recipes."""

from ..runs.estimates import Term, combine
from .experiments import ABLATIONS, HELD_OUT, folds_of
from .report import ReportTable, Results, Section, inline, measured, named, runs_of

_LEFT_OUT = {language: f"robust-without-{language.lower()}" for language in HELD_OUT}


def _variants(recipe: str) -> dict[str, str]:
    """Titles by experiment, the recipe itself first."""
    ablations = {name: f"{recipe} {title}" for name, (title, _) in ABLATIONS.items() if name.startswith(recipe)}
    return {recipe: recipe} | ablations


def _ablations(title: str, recipe: str, judged_on: str, columns: dict[str, tuple[str, str]], note: str = "") -> Section:
    """`columns` maps a heading to a split and a metric."""

    def build(results: Results) -> ReportTable:
        rows, base = [], runs_of(results, recipe)
        for name, variant in _variants(recipe).items():
            runs = runs_of(results, name)
            change = "" if name == recipe else inline(combine([Term(runs, judged_on), Term(base, judged_on, -1)]), "+")
            rows.append(
                [named(results, name, variant), *(inline(measured(runs, *x)) for x in columns.values()), change]
            )
        return ReportTable(title, ["System", *columns, f"Change in {judged_on} macro F1"], rows, [note] if note else [])

    return Section(tuple(part for name in _variants(recipe) for part in folds_of(name)), build)


def left_out_languages(results: Results) -> ReportTable:
    rows = [[named(results, name, x), inline(measured(results[name], "validation"))] for x, name in _LEFT_OUT.items()]
    note = "Each run trains on the training file's other languages, and is scored on its rows in this one."
    return ReportTable("Subtask A: robust, leaving one language out", ["Language left out", "Macro F1"], rows, [note])


_VALIDATION = {"Macro F1": ("validation", "macro_f1"), "Accuracy": ("validation", "accuracy")}
SECTIONS = {
    "ours_a": _ablations(
        "Subtask A: robust and its ablations, in macro F1",
        "robust",
        "test",
        {
            "Validation": ("validation", "macro_f1"),
            "Test": ("test", "macro_f1"),
            "Test, stripped": ("test_stripped", "macro_f1"),
        },
        "Stripped rows have lost their leading and trailing white space.",
    ),
    "ours_a_languages": Section(tuple(_LEFT_OUT.values()), left_out_languages),
    "ours_b": _ablations("Subtask B: longtail and its ablations, on validation", "longtail", "validation", _VALIDATION),
    "ours_c": _ablations(
        "Subtask C: windows and its ablations",
        "windows",
        "validation",
        _VALIDATION,
        "The out-of-fold predictions of five folds are scored together. Neither paper entered this subtask.",
    ),
}

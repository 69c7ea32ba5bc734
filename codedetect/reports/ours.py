"""Our own recipes beside the papers' systems, each with its ablation."""

from .estimates import Term, combine
from .experiments import ABLATIONS, FOLDS, HELD_OUT
from .omega import TEST_NOTE
from .report import ReportTable, Results, Section, inline, measured

_PAPERS_A = ("frozen", "partial", "baseline", "multiview")
_LEFT_OUT = {language: f"robust-without-{language.lower()}" for language in HELD_OUT}


def _variants(recipe: str) -> dict[str, str]:
    """Titles by experiment, the recipe itself first."""
    ablations = {name: f"{recipe} {title}" for name, (title, _) in ABLATIONS.items() if name.startswith(recipe)}
    return {recipe: recipe} | ablations


def ours_a(results: Results) -> ReportTable:
    rows = []
    for name, title in ({name: name for name in _PAPERS_A} | _variants("robust")).items():
        change = combine([Term(results[name], "test"), Term(results["robust"], "test", -1)])
        stripped = inline(measured(results[name], "test_stripped")) if name.startswith("robust") else ""
        scores = [inline(measured(results[name], split)) for split in ("validation", "test")]
        rows.append([title, *scores, stripped, "" if name == "robust" else inline(change, "+")])
    header = ["System", "Validation", "Test", "Test, stripped", "Test, against robust"]
    note = "Stripped rows have lost their leading and trailing white space."
    return ReportTable("Subtask A: robust beside the papers' systems, macro F1", header, rows, [note, TEST_NOTE])


def ours_a_languages(results: Results) -> ReportTable:
    rows = [[language, inline(measured(results[name], "validation"))] for language, name in _LEFT_OUT.items()]
    note = "Each run trains on the training file's other languages, and is scored on its rows in this one."
    return ReportTable("Subtask A: robust, leaving one language out", ["Language left out", "Macro F1"], rows, [note])


def ours_b(results: Results) -> ReportTable:
    rows = []
    for name, title in ({"weighted-all-rows": "weighted"} | _variants("longtail")).items():
        change = combine([Term(results[name], "validation"), Term(results["longtail"], "validation", -1)])
        scores = [inline(measured(results[name], "validation", metric)) for metric in ("macro_f1", "accuracy")]
        steps = f"{results[name][0]['train']['steps']:,}" if results[name] else ""
        rows.append([title, *scores, "" if name == "longtail" else inline(change, "+"), steps])
    header = ["System", "Macro F1", "Accuracy", "Macro F1, against longtail", "Steps"]
    return ReportTable("Subtask B: longtail beside weighted, on validation", header, rows)


def _folds(name: str) -> list[str]:
    return [f"{name}-fold{fold}" for fold in FOLDS]


def ours_c(results: Results) -> ReportTable:
    def mean(name: str, sign: int = 1) -> list[Term]:
        return [Term(results[fold], "validation", sign / len(FOLDS)) for fold in _folds(name)]

    rows = [
        [
            title,
            inline(combine(mean(name))),
            "" if name == "windows" else inline(combine(mean(name) + mean("windows", -1)), "+"),
        ]
        for name, title in _variants("windows").items()
    ]
    note = "The mean over five folds of the training file. Neither paper entered this subtask."
    return ReportTable(
        "Subtask C: windows, by cross-validation", ["System", "Macro F1", "Against windows"], rows, [note]
    )


SECTIONS = {
    "ours_a": Section((*_PAPERS_A, *_variants("robust")), ours_a),
    "ours_a_languages": Section(tuple(_LEFT_OUT.values()), ours_a_languages),
    "ours_b": Section(("weighted-all-rows", *_variants("longtail")), ours_b),
    "ours_c": Section(tuple(fold for name in _variants("windows") for fold in _folds(name)), ours_c),
}

"""The two tables that say what was run: every recipe side by side, and the data behind them."""

from typing import Any

from ..recipes import PAPER_RECIPES, RECIPES
from ..runs.stored import RunResults
from .departures import other_backbone
from .experiments import folds_of
from .report import NOT_RUN, PUBLISHED, ReportTable, Results, Section, departures_of, inline, measured, runs_of

_RECIPES = ("frozen", "partial", "baseline", "multiview", "robust", "unweighted", "weighted", "longtail", "windows")
_DESIGNED_AGAINST = {"robust": ("test", "ood_dev.parquet"), "windows": ("validation", "sample.parquet")}


def _published(recipe: str) -> str:
    ucsc = PUBLISHED["ucsc"]
    if scores := PUBLISHED["omega"]["results"].get(recipe):
        return f"{scores['validation_f1']:.3f}, {scores['test_f1']:.3f}"
    if recipe == "multiview":
        return "{:.3f}, {:.3f} (unconfirmed)".format(
            *(ucsc["subtask_a"][x]["macro_f1"] for x in ("validation", "test"))
        )
    return f"{ucsc['subtask_b'][recipe]['validation']['macro_f1']:.3f}" if recipe in ucsc["subtask_b"] else ""


def _human_share(data: dict[str, Any]) -> str:
    return f"{data['labels']['human'] / data['rows']:.0%}"


def _remarks(results: Results, recipe: str, run: RunResults) -> str:
    first = folds_of(recipe)[0]
    remarks = other_backbone(first, run) + departures_of(results, first)
    if recipe in PAPER_RECIPES:
        classes = PUBLISHED["ucsc"]["classes"]
        theirs, ours = f"{classes['rows']['human'] / classes['total']:.0%}", _human_share(run["data"]["train"])
        return ", ".join(remarks + [f"{ours} human, not {theirs}"] * (run["task"] == "b" and ours != theirs))
    split, file = _DESIGNED_AGAINST.get(recipe, ("", ""))
    remarks += ["out of five folds"] * (len(folds_of(recipe)) > 1)
    remarks += [f"designed against its {split} rows"] * (run["data"].get(split, {}).get("name") == file)
    return ", ".join(["our own recipe", *remarks])


def recipes(results: Results) -> ReportTable:
    rows = []
    for recipe in _RECIPES:
        runs, name = runs_of(results, recipe), f"{RECIPES[recipe].task.upper()}: {recipe}"
        if not runs:
            rows.append([name, "", "", "", NOT_RUN, "", _published(recipe), ""])
            continue
        run, seeds = runs[0], len({run["seed"] for run in runs})
        size = [str(run["backbone"]["layers"] or "none"), f"{run['data']['train']['rows']:,}", str(seeds)]
        scores = [inline(measured(runs, split)) if split in run["splits"] else "" for split in ("validation", "test")]
        rows.append([name, *size, *scores, _published(recipe), _remarks(results, recipe, run)])
    header = [
        "Recipe",
        "Layers",
        "Training rows",
        "Seeds",
        "Validation",
        "Test",
        "Published: validation, test",
        "Departures",
    ]
    note = f"The papers train 12 layers on {PUBLISHED['ucsc']['classes']['total']:,} rows."
    collapsed = [
        f"{recipe} on {split}"
        for recipe in _RECIPES
        for split in ("validation", "test")
        if any(run["splits"].get(split, {}).get("collapse") for run in runs_of(results, recipe))
    ]
    notes = [note, *[f"Nearly all predictions are of one class for {', '.join(collapsed)}."] * bool(collapsed)]
    return ReportTable("The recipes side by side, in macro F1", header, rows, notes)


def data_table(results: Results) -> ReportTable:
    rows: dict[tuple[str, ...], None] = {}
    for run in (runs[0] for runs in results.values() if runs and "data" in runs[0]):
        if run["settings"]["fold"] or run["settings"]["hold_out_language"]:
            continue  # the first fold stands for all, and the other runs show the file
        for split, data in run["data"].items():
            absent = ", ".join(label for label, count in data["labels"].items() if not count) or "none"
            title = split + " of a fold" * (run["settings"]["fold"] is not None and split != "test")
            if split in ("train", "validation", "test"):
                rows[run["task"].upper(), title, data["name"], f"{data['rows']:,}", _human_share(data), absent] = None
    header = ["Subtask", "Split", "File", "Rows", "Human", "Classes without rows"]
    note = "The leaderboard's test labels are not public, so our test figures are on the file named here."
    cells = sorted(map(list, rows), key=lambda row: row[0]) or [[NOT_RUN, *[""] * 5]]
    return ReportTable("The data", header, cells, [note])


SECTIONS = {"recipes": Section(tuple(part for name in _RECIPES for part in folds_of(name)), recipes, True)}

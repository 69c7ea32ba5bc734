"""The tables of Chauhan and Nur (2026)."""

import math
from typing import Any

from ..runs.estimates import Term, combine
from ..runs.method import batch_size
from .omega import per_class_rows
from .report import (
    COMPARED,
    NOT_RUN,
    PUBLISHED,
    TITLES,
    ReportTable,
    Results,
    Section,
    compared,
    inline,
    measured,
    named,
)

PAPER = PUBLISHED["ucsc"]
UNCONFIRMED = " (reported, unconfirmed)"
_ABLATIONS = {
    "multiview": "A: multiview",
    "multiview-no-kl": "A: no KL loss",
    "multiview-no-warmup": "A: no warm-up",
    "unweighted": "B: unweighted",
    "unweighted-one-epoch": "B: one epoch",
    "weighted": "B: class weights",
}


def _share_cells(published: float | None, data: dict[str, Any] | None, count: int) -> list[str]:
    shown = "" if published is None else f"{published:.1f}%"
    if data is None:
        return [shown, NOT_RUN, ""]
    share = 100 * count / data["rows"]
    return [shown, f"{share:.1f}% ({count:,})", "" if published is None else f"{share - published:+z.1f}"]


def table_1(results: Results) -> ReportTable:
    rows = []
    for split in ("train", "test"):
        data = results["multiview"][0]["data"].get(split) if results["multiview"] else None
        counts = data["languages"] | {"Unknown": data["rows"] - sum(data["languages"].values())} if data else {}
        published = PAPER["languages"][split]
        for language in published | {name: None for name in counts if counts[name]}:
            domain, share = published.get(language, ("", None))
            rows.append([split, language, domain, *_share_cells(share, data, counts.get(language, 0))])
    header = ["Split", "Language", "Domain (published only)", "Published", "Ours (rows)", "Difference"]
    return ReportTable("UCSC Table 1: Subtask A's languages", header, rows)


def table_2(results: Results) -> ReportTable:
    data = results["weighted"][0]["data"]["train"] if results["weighted"] else None
    rows = [
        [
            name,
            f"{count:,}",
            *_share_cells(100 * count / PAPER["classes"]["total"], data, data["labels"][name] if data else 0),
        ]
        for name, count in PAPER["classes"]["rows"].items()
    ]
    return ReportTable(
        "UCSC Table 2: Subtask B's classes", ["Class", "Published rows", "Published", "Ours (rows)", "Difference"], rows
    )


def _settings(run: dict[str, Any]) -> dict[str, Any]:
    flags = run["settings"]
    warmup = flags["warmup_steps"]
    return flags | {
        "backbone": run["backbone"]["name"],
        "batch_size": batch_size(run),
        "warmup_steps": warmup if warmup >= 1 else math.ceil(warmup * run["train"]["steps"]),
        "kl_weight": flags["kl_weight"] if flags["delexicalise"] or flags["mixed_probability"] else 0,
    }


def table_3(results: Results) -> ReportTable:
    rows = []
    for name in PAPER["settings"]["multiview"]:
        values = []
        for system in ("multiview", "weighted"):
            values += [
                PAPER["settings"][system][name],
                _settings(results[system][0])[name] if results[system] else NOT_RUN,
            ]
        rows.append([name, *(value if isinstance(value, str) else f"{value:g}" for value in values)])
    header = ["Setting", "A, published", named(results, "multiview", "A, ours")]
    return ReportTable("UCSC Table 3: settings", [*header, "B, published", named(results, "weighted", "B, ours")], rows)


def table_4(results: Results) -> ReportTable:
    runs, published = results["multiview"], PAPER["subtask_a"]
    rows = []
    for split, remark in (("validation", ""), ("test", UNCONFIRMED)):
        for metric, value in published[split].items():
            rows.append([split, TITLES.get(metric, metric), *compared(value, measured(runs, split, metric), remark)])
        alone = combine([Term(runs, split, predictions="original_view")])
        rows.append([split, "macro F1, original view alone", *compared(None, alone)])
    rows += [["test", *row] for row in per_class_rows(results, "multiview", published["per_class"], UNCONFIRMED)]
    rows = [[named(results, "multiview"), *row] for row in rows]
    return ReportTable("UCSC Table 4: Subtask A", ["System", "Split", "Figure", *COMPARED], rows)


def table_5(results: Results) -> ReportTable:
    rows = [
        [
            named(results, system),
            split,
            TITLES.get(metric, metric),
            *compared(value, measured(results[system], split, metric)),
        ]
        for system in ("unweighted", "weighted")
        for split, published in PAPER["subtask_b"][system].items()
        for metric, value in published.items()
    ]
    note = "Test figures need Subtask B's labelled sample among the data."
    return ReportTable("UCSC Table 5: Subtask B", ["System", "Split", "Figure", *COMPARED], rows, [note])


def _ablation_title(name: str) -> str:
    if name in _ABLATIONS:
        return _ABLATIONS[name]
    tokens = {"half": 256, "quarter": 128, "eighth": 64}[name.split("-")[1]]
    return f"{'A' if 'multiview' in name else 'B'}: {tokens} tokens"


def table_6(results: Results) -> ReportTable:
    rows, published = [], PAPER["ablation"]["rows"]
    for name, scores in published.items():
        base = "multiview" if name.startswith("multiview") else "unweighted"
        row = [named(results, name, _ablation_title(name))]
        for metric in ("accuracy", "macro_f1"):
            row += [f"{scores[metric]:.3f}", inline(measured(results[name], "validation", metric))]
        change = combine([Term(results[name], "validation"), Term(results[base], "validation", -1)])
        changes = [f"{scores['macro_f1'] - published[base]['macro_f1']:+.3f}", inline(change, "+")]
        rows.append(row + (["", ""] if name == base else changes))
    header = [
        f"{figure}, {whose}" for figure in ("Accuracy", "Macro F1", "Its change") for whose in ("published", "ours")
    ]
    return ReportTable("UCSC Table 6: ablations on validation", ["Configuration", *header], rows)


def figure_5(results: Results) -> ReportTable:
    rows = [
        [split, error["id"], error["gold"], error["predicted"], f"{error['probability']:.3f}"]
        for run in results["multiview"][:1]
        for split, scores in run["splits"].items()
        for error in scores["confident_errors"]
    ]
    header = ["Split", "Row's ID", "Label", "Predicted", "Probability"]
    blank = ["no errors" if results["multiview"] else NOT_RUN, "", "", "", ""]
    return ReportTable(
        "UCSC Figure 5: the most confident errors", header, rows or [blank], ["Only report.html shows their code."]
    )


SECTIONS = {
    "ucsc_table_1": Section(("multiview",), table_1),
    "ucsc_table_2": Section(("weighted",), table_2),
    "ucsc_table_3": Section(("multiview", "weighted"), table_3),
    "ucsc_table_4": Section(("multiview",), table_4),
    "ucsc_table_5": Section(("unweighted", "weighted"), table_5),
    "ucsc_table_6": Section(tuple(PAPER["ablation"]["rows"]), table_6),
    "ucsc_figure_5": Section(("multiview",), figure_5),
}

"""The tables of Chauhan and Nur (2026)."""

import math
from typing import Any

from .estimates import Term, combine
from .omega import TEST_NOTE, per_class_rows
from .report import (
    COMPARED,
    NOT_RUN,
    PUBLISHED,
    TITLES,
    ReportTable,
    Results,
    Section,
    batch_size,
    compared,
    inline,
    measured,
)

PAPER = PUBLISHED["ucsc"]
UNCONFIRMED = " (reported, unconfirmed)"
_ABLATIONS = {
    "multiview": "A: full system",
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
    return ReportTable("UCSC Table 1: Subtask A's languages", header, rows, [TEST_NOTE])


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
    return ReportTable(
        "UCSC Table 3: settings", ["Setting", "A, published", "A, ours", "B, published", "B, ours"], rows
    )


def table_4(results: Results) -> ReportTable:
    runs, published = results["multiview"], PAPER["subtask_a"]
    rows = []
    for split, remark in (("validation", ""), ("test", UNCONFIRMED)):
        for metric, value in published[split].items():
            rows.append([split, TITLES.get(metric, metric), *compared(value, measured(runs, split, metric), remark)])
        alone = combine([Term(runs, split, predictions="original_view")])
        rows.append([split, "macro F1, original view alone", *compared(None, alone)])
    rows += [["test", *row] for row in per_class_rows(results, "multiview", published["per_class"], UNCONFIRMED)]
    return ReportTable("UCSC Table 4: Subtask A", ["Split", "Figure", *COMPARED], rows, [TEST_NOTE])


def table_5(results: Results) -> ReportTable:
    rows = [
        [system, split, TITLES.get(metric, metric), *compared(value, measured(results[system], split, metric))]
        for system in ("unweighted", "weighted")
        for split, published in PAPER["subtask_b"][system].items()
        for metric, value in published.items()
    ]
    note = "The test rows need Subtask B's labelled sample among the data."
    return ReportTable("UCSC Table 5: Subtask B", ["System", "Split", "Figure", *COMPARED], rows, [note])


def _ablation_title(results: Results, name: str) -> str:
    if name in _ABLATIONS:
        return _ABLATIONS[name]
    tokens = {"half": 256, "quarter": 128, "eighth": 64}[name.split("-")[1]]
    used = results[name][0]["settings"]["max_length"] if results[name] else tokens
    return f"{'A' if 'multiview' in name else 'B'}: {tokens} tokens" + (f" (ours {used})" if used != tokens else "")


def table_6(results: Results) -> ReportTable:
    rows, published = [], PAPER["ablation"]["rows"]
    for name, scores in published.items():
        base = "multiview" if name.startswith("multiview") else "unweighted"
        for metric, value in scores.items():
            row = [_ablation_title(results, name), TITLES.get(metric, metric)]
            row += compared(value, measured(results[name], "validation", metric))
            change = combine([Term(results[name], "validation"), Term(results[base], "validation", -1)])
            is_change = metric == "macro_f1" and name != base
            rows.append(
                row + ([f"{value - published[base][metric]:+.3f}", inline(change, "+")] if is_change else ["", ""])
            )
    header = ["Configuration", "Figure", *COMPARED, "Change, published", "Change, ours"]
    return ReportTable("UCSC Table 6: ablations on validation", header, rows)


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
        "UCSC Figure 5: the most confident errors", header, rows or [blank], ["report.html shows their code."]
    )


SECTIONS = {
    "ucsc_table_1": Section(("multiview",), table_1),
    "ucsc_table_2": Section(("weighted",), table_2),
    "ucsc_table_3": Section(("multiview", "weighted"), table_3),
    "ucsc_table_4": Section(("multiview",), table_4),
    "ucsc_table_5": Section(("unweighted", "weighted"), table_5),
    "ucsc_table_6": Section(tuple(PAPER["ablation"]["rows"]), table_6),
    "ucsc_figure_3": Section(("multiview",)),
    "ucsc_figure_4": Section(("tsne-a", "tsne-b")),
    "ucsc_figure_5": Section(("multiview",), figure_5),
}

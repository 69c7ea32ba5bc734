"""The tables of Shovon and Parvez (2026)."""

from typing import Any

import numpy as np

from ..metrics import macro_f1_interval
from ..runs.estimates import Term, combine, of_class, over_seeds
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

PAPER = PUBLISHED["omega"]
SYSTEMS = ("frozen", "partial")
_HEADS = {"mlp": "3 linear, ReLU", "residual": "residual + 4 linear, LayerNorm, GELU"}


def settings(results: Results) -> ReportTable:
    rows = [[*row, "", ""] for row in PAPER["settings"]["rows"]]
    for name, code in (("Seen", "s"), ("Unseen", "u")):
        scores = [inline(combine([Term(results[system], "test", languages=code)])) for system in SYSTEMS]
        rows.append([f"{name} languages (ours)", "in training" if code == "s" else "not in training", "all", *scores])
    return ReportTable(
        "Omega: evaluation settings",
        ["Setting", "Languages", "Domains", *(f"{named(results, system)}, test macro F1" for system in SYSTEMS)],
        rows,
        ["The data has no domain column, so only the language axis can be measured."],
    )


def _configuration(run: dict[str, Any]) -> dict[str, str]:
    flags = run["settings"]
    return {
        "Encoder": {0: "frozen", 1: "last layer trains"}.get(flags["trainable_layers"], "several layers train"),
        "Trainable parameters": f"{run['parameters']['trainable']:,}",
        "Head": _HEADS.get(flags["head"], flags["head"]),
        "Class weighting": flags["class_weights"].replace("none", "no"),
        "Differential rates": "no" if flags["head_learning_rate"] in (None, flags["learning_rate"]) else "yes",
    }


def configurations(results: Results) -> ReportTable:
    rows = [
        [
            named(results, system),
            aspect,
            published,
            _configuration(results[system][0])[aspect] if results[system] else NOT_RUN,
        ]
        for system in SYSTEMS
        for aspect, published in PAPER["configurations"][system].items()
    ]
    return ReportTable("Omega: configurations", ["System", "Aspect", "Published", "Ours"], rows)


def _training_interval(confusion: np.ndarray) -> list[float]:
    gold, predicted = np.divmod(np.repeat(np.arange(confusion.size), confusion.ravel()), len(confusion))
    return macro_f1_interval(gold, predicted, len(confusion))


def training(results: Results) -> ReportTable:
    rows = []
    for system in SYSTEMS:
        trained = [run["train"] for run in results[system]]
        scored = [run["splits"]["validation"] for run in results[system] if "validation" in run["splits"]]
        bounds = [_training_interval(np.array(run["confusion"])) for run in trained]
        ours = {
            "train_loss": over_seeds([run["loss_classification"] for run in trained]) if trained else None,
            "train_f1": over_seeds([run["macro_f1"] for run in trained], bounds, 1) if trained else None,
            "validation_loss": over_seeds([s["loss"] for s in scored], [s["loss_interval"] for s in scored])
            if scored
            else None,
            "validation_f1": measured(results[system], "validation"),
        }
        for name, estimate in ours.items():
            title = name.replace("_f1", " macro F1").replace("_", " ")
            rows.append([named(results, system), title, *compared(PAPER["results"][system][name], estimate)])
    note = "Train figures are means over the epoch, with dropout on. The train loss trends, so it has no interval."
    return ReportTable("Omega: train and validation loss and F1", ["System", "Figure", *COMPARED], rows, [note])


def generalisation(results: Results) -> ReportTable:
    rows = []
    for system in SYSTEMS:
        published, test = PAPER["results"][system], measured(results[system], "test")
        name = named(results, system)
        on_sample = float(np.mean([scores["f1"] for scores in PAPER["sample"][system].values()]))
        rows += [
            [name, "validation", *compared(published["validation_f1"], measured(results[system], "validation"))],
            [name, "test, against the leaderboard", *compared(published["test_f1"], test)],
            [name, "test, against Omega's labelled sample", *compared(on_sample, test)],
        ]
    return ReportTable("Omega: validation against test macro F1", ["System", "Split", *COMPARED], rows)


def per_class_rows(results: Results, system: str, published: dict[str, Any], remark: str = "") -> list[list[str]]:
    return [
        [
            f"{name} {TITLES.get(metric, metric)}",
            *compared(value, combine([Term(results[system], "test")], of_class(metric, label)), remark),
        ]
        for label, (name, scores) in enumerate(published.items())
        for metric, value in scores.items()
    ]


def per_class(results: Results) -> ReportTable:
    rows = [
        [named(results, system), *row]
        for system in SYSTEMS
        for row in per_class_rows(results, system, PAPER["sample"][system])
    ]
    return ReportTable("Omega: per class, on the labelled sample", ["System", "Figure", *COMPARED], rows)


SECTIONS = {
    f"omega_{build.__name__}": Section(SYSTEMS, build)
    for build in (settings, configurations, training, generalisation, per_class)
}

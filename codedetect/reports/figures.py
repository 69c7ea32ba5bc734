"""The figures, from finished runs. Each uses an experiment's first seed."""

import textwrap
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..utils.files import atomic
from ..utils.terminal import printable
from .report import Results, Section, named, provenance

SYSTEMS = ("frozen", "partial", "baseline", "multiview", "robust", "unweighted", "weighted", "longtail")
WITH_SNIPPETS = "ucsc_figure_5"


@dataclass
class Picture:
    title: str
    path: Path | None  # None if its runs are not made
    notes: list[str]


def _panels(figure: Figure, names: list[str], columns: int, size: tuple[float, float]) -> Iterator[tuple[str, Axes]]:
    columns = min(columns, len(names))
    rows = -(-len(names) // columns)
    figure.set_size_inches(size[0] * columns, size[1] * rows)
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.set_title(name)
        yield name, axes


def _loss_curves(figure: Figure, runs: dict[str, Any]) -> None:
    for name, axes in _panels(figure, list(runs), 4, (3.2, 2.7)):
        history = runs[name]["train"]["history"]
        train = {entry["step"]: entry["loss_classification"] for entry in history if "loss_classification" in entry}
        validation = {entry["step"]: entry["eval_loss"] for entry in history if "eval_loss" in entry}
        if "validation" in runs[name]["splits"]:
            validation.setdefault(runs[name]["train"]["steps"], runs[name]["splits"]["validation"]["loss"])
        axes.plot(list(train), list(train.values()), label="train")
        axes.plot(list(validation), list(validation.values()), "o-", label="validation")
        axes.set(xlabel="step", ylabel="classification loss", ylim=(0, None))
        axes.legend(frameon=False)


def _tsne(figure: Figure, runs: dict[str, Any]) -> None:
    colours = ["0.7", *(f"C{index}" for index in (0, 1, 2, 3, 4, 5, 6, 8, 9)), "black"]
    for name, axes in _panels(figure, list(runs), 2, (6, 4.4)):
        points, classes = (np.array(runs[name]["projection"][key]) for key in ("points", "classes"))
        for label, title in enumerate(runs[name]["labels"]):
            x, y = points[classes == label].T
            axes.scatter(x, y, s=7, color=colours[label], label=title, linewidths=0)
        axes.set(title=f"Subtask {name[-1].upper()}", xticks=[], yticks=[])
        axes.legend(frameon=False, markerscale=2.5, loc="upper left", bbox_to_anchor=(1, 1))


def _main_split(run: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    split = "test" if "test" in run["splits"] else "validation"
    return split, run["splits"][split]


def _confusion(figure: Figure, runs: dict[str, Any]) -> None:
    for name, axes in _panels(figure, list(runs), 3, (4.2, 4.0)):
        (split, scores), labels = _main_split(runs[name]), runs[name]["labels"]
        counts = np.array(scores["confusion"])
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (row, column), count in np.ndenumerate(counts):
            style: dict[str, Any] = {
                "color": "white" if shares[row, column] > 0.6 else "black",
                "ha": "center",
                "va": "center",
            }
            axes.text(column, row, str(count or ""), size=6.5 if len(labels) > 4 else 12, **style)
        axes.set_xticks(range(len(labels)), labels, rotation=90 if len(labels) > 4 else 0)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(title=f"{name}, {split}", xlabel="predicted", ylabel="label")


def _per_language(figure: Figure, runs: dict[str, Any]) -> None:
    figure.set_size_inches(11, 3.8)
    axes = figure.add_subplot()
    for number, (name, run) in enumerate(runs.items()):
        split, scores = _main_split(run)
        languages = scores["per_language"]
        places = np.arange(len(languages)) + (number - (len(runs) - 1) / 2) * 0.8 / len(runs)
        axes.bar(places, [s["macro_f1"] for s in languages.values()], 0.8 / len(runs), label=name)
        bounds = np.array([s["macro_f1_interval"] for s in languages.values()]).reshape(-1, 2)
        axes.vlines(places, bounds[:, 0], bounds[:, 1], color="black", linewidth=0.8)
        seen = run["data"]["train"]["languages"]
        ticks = [f"{printable(n)}\n{'seen' if n in seen else 'unseen'}, {s['rows']} rows" for n, s in languages.items()]
        axes.set_xticks(range(len(languages)), ticks)
        axes.set(ylabel=f"{split} macro F1", ylim=(0, 1))
    figure.legend(frameon=False, ncols=len(runs), loc="outside upper center")


def _errors(figure: Figure, runs: dict[str, Any]) -> None:
    errors = _main_split(runs["multiview"])[1]["confident_errors"]
    titled = {
        f"{n}. {e['gold']}, predicted {e['predicted']} ({e['probability']:.2f})": e for n, e in enumerate(errors, 1)
    }
    for title, axes in _panels(figure, list(titled) or ["no errors"], 2, (5.5, 3.2)):
        lines = textwrap.dedent(titled[title]["code"] if titled else "").expandtabs(4).splitlines()[:20]
        text = "\n".join(printable(line[:80]).encode("ascii", "replace").decode() for line in lines)
        axes.text(0.01, 0.98, text, family="monospace", size=7.5, va="top", clip_on=True)
        axes.set(xticks=[], yticks=[])


# By the name that `--only` takes: the file, the title, how it is drawn, and the experiments that it shows.
_FIGURES = {
    "ucsc_figure_3": ("loss_curves", "UCSC Figure 3: loss curves", _loss_curves, SYSTEMS),
    "ucsc_figure_4": ("tsne", "UCSC Figure 4: t-SNE of pretrained first-token embeddings", _tsne, ("tsne-a", "tsne-b")),
    WITH_SNIPPETS: ("confident_errors", "UCSC Figure 5: the most confident errors", _errors, ("multiview",)),
    "confusion": ("confusion", "Confusion matrices", _confusion, SYSTEMS),
    "per_language": ("per_language", "Subtask A by language, with 95% intervals", _per_language, SYSTEMS[:5]),
}
SECTIONS = {
    "ucsc_figure_3": Section(("multiview",), is_useful_in_part=True),
    "ucsc_figure_4": Section(("tsne-a", "tsne-b")),
    "confusion": Section(SYSTEMS, is_useful_in_part=True),
    "per_language": Section(SYSTEMS[:5], is_useful_in_part=True),
}


def draw_figures(results: Results, folder: Path, sections: Container[str]) -> list[Picture]:
    folder.mkdir(parents=True, exist_ok=True)
    pictures = []
    for section, (name, title, draw, experiments) in _FIGURES.items():
        runs = {key: results[key][0] for key in experiments if results[key] and results[key][0].get("splits") != {}}
        path, notes = folder / f"{name}.png", provenance(results, runs)
        if not runs or section not in sections:
            path.unlink(missing_ok=True)  # it shows runs with other settings
        else:
            with matplotlib.rc_context({"text.parse_math": False, "font.size": 9}), atomic(path) as scratch:
                draw(figure := Figure(layout="constrained"), runs)
                figure.savefig(scratch, format="png", dpi=110)
        if changed := [text for key in runs if "settings" in runs[key] and (text := named(results, key)) != key]:
            notes.append(f"Departures: {'; '.join(changed)}.")
        if section in sections:
            pictures.append(Picture(title, path if runs else None, notes))
    return pictures

"""`run_scripts/suite.py`: train each design, and score it on every part."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from codedetect import Detector
from codedetect.cli import train
from codedetect.data.arguments import DataArguments
from codedetect.data.sampling import sample
from codedetect.data.sources import find_sources
from codedetect.data.splits import load_split
from codedetect.errors import InputError
from codedetect.recipes import RECIPES
from codedetect.tasks import TASKS
from codedetect.training.parsing import parse_run
from codedetect.utils.files import write_text
from codedetect.utils.markdown import markdown_table

from .outside import LISTING, outside_rows
from .parts import Part, by_language, cells, overall, score_parts


class Design:
    """A recipe, or a YAML file of training flags. It trains on the training file alone."""

    def __init__(self, name: str, data: str, output: Path) -> None:
        if name not in RECIPES and not Path(name).is_file():
            known = ", ".join(name for name, recipe in RECIPES.items() if recipe.task == "a")
            raise InputError(f"{name} is neither a recipe ({known}) nor a YAML file of flags")
        if name in RECIPES and RECIPES[name].task != "a":
            raise InputError(f"the suite is for Subtask A, and {name} is for Subtask {RECIPES[name].task.upper()}")
        self.flags = ["--recipe" if name in RECIPES else "--config", name, "--data", data]
        parse_run(self.flags, "a")  # so that a mistake shows before any design has trained
        self.folder, self.models = output / Path(name).stem, dict[str | None, Detector]()

    def __call__(self, snippets: list[str], left_out: str | None) -> np.ndarray:
        if left_out not in self.models:
            folder = self.folder / (f"without-{left_out}" if left_out else "whole")
            flags = [
                *self.flags,
                "--do_eval=False",
                "--do_predict=False",
                "--disable_tqdm=True",
                f"--output_dir={folder}",
            ]
            with redirect_stdout(sys.stderr):
                train([*flags, "--overwrite_output_dir", *[f"--hold_out_language={left_out}"] * bool(left_out)], "a")
            self.models = {left_out: Detector.from_pretrained(folder)}
        return self.models[left_out].predict_proba(snippets).argmax(1)


def _parts(args: argparse.Namespace) -> list[Part]:
    def fewer(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.iloc[sample(rows["label"].to_numpy(), args.rows, None, 0)]

    outside = outside_rows(args.sources, "last" if args.last_look else "development", args.clones)
    outside = fewer(outside.assign(label=outside["label"].map(TASKS["a"].labels.index)))
    if args.last_look:
        return [Part("", outside["label"].to_numpy(), {"the last look": outside["code"].tolist()})]
    data = DataArguments(data=args.data, test_file=str(Path(args.data, "task_a", "ood_dev.parquet")))
    read = partial(load_split, task=TASKS["a"], args=data)
    sources = find_sources(TASKS["a"], data)
    seen, unseen = (fewer(read(name, sources[name]).rows.to_pandas()) for name in ("train", "test"))
    forms = {"ood_dev": unseen["code"].tolist(), "ood_dev, stripped": unseen["code"].str.strip().tolist()}
    return [
        *by_language("left out", seen, leave_out=True),
        Part("", unseen["label"].to_numpy(), forms),
        *by_language("outside", outside),
    ]


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description="Judge designs for Subtask A on unfamiliar code.", allow_abbrev=False)
    parser.add_argument("designs", nargs="+", metavar="DESIGN", help="a recipe, or a YAML file of training flags")
    parser.add_argument("--data", required=True, help="the folder that make_splits.py wrote")
    parser.add_argument("--last_look", action="store_true", help="score only the sources set aside for a final check")
    parser.add_argument("--rows", type=int, help="score only this many rows of each family of parts; training uses all")
    parser.add_argument("--sources", type=Path, default=LISTING, help="a list of outside sources (default: ours)")
    parser.add_argument("--clones", type=Path, help="a folder of mirrors, as owner/name (default: download them)")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/suite"), help="default: %(default)s")
    args = parser.parse_args(argv)
    if args.rows is not None and args.rows < 2:
        raise InputError("--rows must be at least 2")
    designs = [Design(name, args.data, args.output_dir) for name in args.designs]
    if len({design.folder for design in designs}) < len(designs):
        raise InputError("two designs have the same name, and so would share a folder: rename one")
    scores = score_parts(_parts(args), designs)
    first, *others = args.designs
    header = [
        f"Macro F1 (95% interval){f', with --rows {args.rows}' if args.rows else ''}",
        first,
        *(title for name in others for title in (name, "Difference")),
    ]
    print(table := markdown_table(header, map(cells, scores + ([] if args.last_look else overall(scores)))))
    write_text(args.output_dir / ("last_look.md" if args.last_look else "suite.md"), table + "\n")

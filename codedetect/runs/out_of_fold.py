"""Each training row's probabilities, from a model that did not train on it."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError, first_line
from ..utils.files import atomic

OUT_OF_FOLD = "out_of_fold.csv"


def write_out_of_fold(
    folder: Path, rows: pd.DataFrame, probabilities: np.ndarray, labels: Sequence[str], by_name: bool
) -> None:
    """`rows` has the columns ID, row and fold. The file is a submission with probabilities, and then the last two."""
    best = probabilities.argmax(1)
    columns = {"ID": rows["ID"], "label": np.array(labels)[best] if by_name else best}
    columns |= {f"p_{name}": column for name, column in zip(labels, probabilities.T, strict=True)}
    with atomic(folder / OUT_OF_FOLD) as scratch:
        pd.DataFrame(columns | {"row": rows["row"], "fold": rows["fold"]}).to_csv(
            scratch, index=False, compression=None
        )


def join_out_of_fold(folder: Path, members: Sequence[Path], labels: Sequence[str], by_name: bool) -> None:
    """Put the folds' rows in the training file's order. With several seeds, a row gets the mean of their answers."""
    names = [f"p_{name}" for name in labels]
    types = {"ID": str, "row": int, "fold": int} | dict.fromkeys(names, float)
    parts = []
    for path in (member / OUT_OF_FOLD for member in members):
        try:
            parts.append(pd.read_csv(path, usecols=list(types), dtype=types, na_filter=False))
        except ValueError as error:
            raise InputError(f"{path} is damaged ({first_line(error)}): delete its folder to train it again") from None
    by_row = pd.concat(parts).groupby("row")
    write_out_of_fold(
        folder, by_row[["ID", "fold"]].first().reset_index(), by_row[names].mean().to_numpy(), labels, by_name
    )

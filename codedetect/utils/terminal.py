"""What commands print. Names that come from users' files are never read as markup."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..errors import InputError


def printable(text: str) -> str:
    """Escape control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD  # here, because a scan of one file needs only `printable`
    from rich.console import Console
    from rich.table import Table

    table = Table(*map(printable, header), box=SIMPLE_HEAD)
    for column in table.columns:
        column.overflow = "fold"
    for row in rows:
        table.add_row(*(f"{cell:.4f}" if isinstance(cell, float) else printable(str(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000, markup=False, emoji=False, highlight=False).print(table)


GROUP_HEADER = ("rows", "accuracy", "macro F1")
GROUP_FOOTNOTE = "* Some classes have no rows in this group, so its macro F1 is no match for others. Read its accuracy."


def group_row(name: str, scores: dict[str, Any]) -> list[str]:
    mark = "*" if scores["absent_classes"] else ""
    return [name, f"{scores['rows']:,}", f"{scores['accuracy']:.4f}", f"{scores['macro_f1']:.4f}{mark}"]


def print_groups(column: str, groups: Iterable[tuple[str, dict[str, Any]]]) -> None:
    print_table((column, *GROUP_HEADER), rows := [group_row(*group) for group in groups])
    if any(row[-1].endswith("*") for row in rows):
        print(GROUP_FOOTNOTE)


def print_metrics(title: str, metrics: dict[str, Any]) -> None:
    low, high = metrics["macro_f1_interval"]
    auc = "" if metrics["auc"] is None else f", AUC {metrics['auc']:.4f}"
    absent = f"; {metrics['absent_classes']}" if metrics["absent_classes"] else ""
    print(
        f"{printable(title)}: macro F1 {metrics['macro_f1']:.4f} (95% interval {low:.3f} to {high:.3f}{absent}) on "
        f"{metrics['rows']:,} rows; accuracy {metrics['accuracy']:.4f}, weighted F1 {metrics['weighted_f1']:.4f}{auc}"
    )
    if metrics["collapse"]:
        print(f"Warning: {metrics['collapse']}.")
    print_table(
        ("class", "precision", "recall", "F1", "rows"),
        ((name, *row.values()) for name, row in metrics["per_class"].items()),
    )
    if metrics["per_language"]:
        print_groups("language", metrics["per_language"].items())


def run_command(command: Callable[[], object]) -> None:
    """Run a command, turning what the user can mend into one line on standard error."""
    try:
        command()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (InputError, OSError, FloatingPointError) as error:
        sys.exit(f"error: {printable(str(error))}")
    except KeyboardInterrupt:
        print("\nInterrupted. Training and predicting continue if you run the same command again.", file=sys.stderr)
        sys.exit(130)

"""The flags that choose a run's data."""

from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import InputError
from ..tasks import OFFICIAL_DATA, SUBMISSION_HEADERS


def option(default: Any, text: str, **argparse_options: Any) -> Any:
    return field(default=default, metadata={"help": text, **argparse_options})


@dataclass
class DataArguments:
    data: str | None = option(
        None, f"A folder with the splits' files in or below it, a corpus, or a Hub ID (else {OFFICIAL_DATA})."
    )
    train_file: str | None = option(None, "Parquet, CSV, TSV or JSON Lines.")
    validation_file: str | None = option(None, "Scored after training.")
    test_file: str | None = option(None, "Predicted into submission.csv, and scored if it has labels.")
    code_column: str | None = option(None, "The snippets' column, if not `code`.")
    label_column: str | None = option(None, "The labels' column, if not `label`.")
    id_column: str | None = option(None, "The IDs' column, if not `id`.")
    language_column: str | None = option(None, "The languages' column, if not `language`.")
    submission_header: str | None = option(
        None,
        "ID,label, id,label, or ID,prediction for the organisers' scorer. By default, the input's ID column and label.",
        choices=SUBMISSION_HEADERS,
        metavar="HEADER",
    )
    labels_from: Literal["checked", "label", "generator"] = option(
        "checked", "By default the label column, which must agree with the generator column."
    )
    max_train_samples: int | None = option(None, "Train on a random sample of this size.")
    max_eval_samples: int | None = option(None, "Validate on a random sample of this size.")
    human_share: float | None = option(None, "Drop machine rows of train and validation until this share is human.")
    fold: int | None = option(None, "Validate on this fold of the training file, from 0, and train on the others.")
    folds: int = option(5, "How many folds, each with the file's class mix.")
    hold_out_language: str | None = option(
        None, "Validate on this language of the training file, and train on the rest."
    )
    sample_seed: int = option(42, "Seeds the samples and folds, so that runs with another --seed see the same rows.")

    def __post_init__(self) -> None:
        for name in ("max_train_samples", "max_eval_samples"):
            if getattr(self, name) is not None and getattr(self, name) < 1:
                raise InputError(f"--{name} must be at least 1")
        if self.human_share is not None and not 0 < self.human_share < 1:
            raise InputError("--human_share must lie between 0 and 1")
        if self.fold is not None and (self.folds < 2 or not 0 <= self.fold < self.folds or self.hold_out_language):
            raise InputError("--fold must be from 0 to --folds less one, and cannot go with --hold_out_language")
        if self.holds_out and self.validation_file:
            raise InputError(
                "--fold and --hold_out_language validate on the training file: leave out --validation_file"
            )

    @property
    def holds_out(self) -> bool:
        return self.fold is not None or bool(self.hold_out_language)

    @property
    def columns(self) -> dict[str, str | None]:
        columns = {"code": self.code_column, "label": self.label_column, "id": self.id_column}
        return columns | ({"language": self.language_column} if self.language_column else {})

"""Finding a run's data, in files or on the Hub."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import datasets
import pyarrow.parquet as pq
from datasets import Dataset
from huggingface_hub import constants

from ..errors import InputError, first_line
from ..hub.reach import why_unreachable
from ..tasks import CUSTOM, OFFICIAL_DATA, Task
from ..utils.files import file_fingerprint, fingerprint, real_path
from .arguments import DataArguments
from .corpus_format import is_corpus
from .layouts import find_files
from .tables import Record, Table, find_columns


@dataclass
class Source:
    """Rows not yet read."""

    name: str  # a file's name or a Hub ID, never a path
    fingerprint: str
    id_header: str
    records: Iterable[Record]
    owners: list[str] | None = None  # of a corpus's rows


@dataclass
class _Chosen:
    records: Iterable[Record]
    chosen: list[bool]

    def __iter__(self) -> Iterator[Record]:
        return compress(self.records, self.chosen)


def find_sources(task: Task, args: DataArguments, download: bool = True) -> dict[str, Source]:
    """With `download` off, a Hub data set that can be reached gives no sources: only failures are of interest."""
    given = {"train": args.train_file, "validation": args.validation_file, "test": args.test_file}
    folder = args.data if args.data and real_path(Path(args.data).expanduser()).is_dir() else None
    sources = {}
    if args.data and is_corpus(Path(args.data).expanduser()):
        given = {split: path or args.data for split, path in given.items()}
    elif not folder and (args.data or not any(given.values())):
        name = args.data or OFFICIAL_DATA
        if Path(name).is_file():
            raise InputError(f"--data takes a folder, and {name} is a file: pass it with --train_file")
        reason = why_unreachable(name, "dataset")
        if not reason and not download:
            return {}
        sources = _hub_sources(name, reason, task, args)
    files = find_files(task.name, folder, given)
    for split, path in files.items():
        table = Table(path, args.columns, _required(split, args))
        source = Source(path.name, file_fingerprint(path), table.id_header, table)
        if not is_corpus(path):
            sources[split] = source
            continue
        if task.name not in ("a", CUSTOM):
            raise InputError(f"{path} has the labels human and machine: train on it as Subtask A, with any --recipe")
        is_shared = sum(real_path(other) == real_path(path) for other in files.values()) > 1
        if part := _corpus_source(source, path, split if is_shared else None):
            sources[split] = part
        elif split == "train":
            raise InputError(f"no owner in {path} falls in the train split: add repositories, or use --train_file")
    if "train" not in sources:
        where = f" for Subtask {task.name.upper()}, such as train.parquet, in {folder} or up to five levels below it"
        raise InputError(f"no training file{where if folder else ''}: unpack any archive, or pass --train_file")
    return sources | ({"validation": sources["train"]} if args.holds_out else {})


def _corpus_source(whole: Source, path: Path, split: str | None) -> Source | None:
    """The rows of one split, or all. None if there are none."""
    columns = pq.read_table(path, columns=["owner", "split"]).to_pydict()
    chosen = [split in (None, name) for name in columns["split"]]
    records, owners = _Chosen(whole.records, chosen), list(compress(columns["owner"], chosen))
    return (
        Source(whole.name, fingerprint(whole.fingerprint, split), whole.id_header, records, owners) if owners else None
    )


def _required(split: str, args: DataArguments) -> list[str]:
    if split in ("train", "validation"):
        language = ["language"] if args.language_column else []
        return ["code", "generator" if args.labels_from == "generator" else "label", *language]
    return ["code", "id"] if args.id_column else ["code"]


@contextmanager
def _offline() -> Iterator[None]:
    """Neither library has another way to go offline once it is imported."""
    before = datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE
    datasets.config.HF_HUB_OFFLINE = constants.HF_HUB_OFFLINE = True
    try:
        yield
    finally:
        datasets.config.HF_HUB_OFFLINE, constants.HF_HUB_OFFLINE = before


@dataclass
class _HubRecords:
    rows: Dataset
    columns: dict[str, str]

    def __iter__(self) -> Iterator[Record]:
        for number, row in enumerate(self.rows):
            cells = {role: "" if row[column] is None else str(row[column]) for role, column in self.columns.items()}
            yield {"id": str(number)} | cells


def _hub_sources(name: str, reason: str | None, task: Task, args: DataArguments) -> dict[str, Source]:
    try:
        # An earlier download may still be in the cache. Online, `datasets` would retry for minutes before it looked.
        with _offline() if reason else nullcontext():
            by_subtask = name == OFFICIAL_DATA or (
                not reason and task.name.upper() in datasets.get_dataset_config_names(name)
            )
            loaded = datasets.load_dataset(name, task.name.upper() if by_subtask else None)
    except (OSError, ValueError) as error:
        raise InputError(
            f"the data set {name} cannot be loaded ({reason or first_line(error)}): "
            "pass a local folder with --data, or a file with --train_file"
        ) from None

    sources = {}
    for split in loaded.keys() & {"train", "validation", "test"}:
        rows = loaded[split]
        try:
            columns = find_columns(rows.column_names, args.columns, _required(split, args))
        except InputError as error:
            raise InputError(f"{name} {error}") from None
        sources[split] = Source(name, rows._fingerprint, columns.get("id", "ID"), _HubRecords(rows, columns))
    return sources

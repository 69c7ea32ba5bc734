"""Many repositories' files in one table, without duplicates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from ...data.corpus_format import SCHEMA, split_of
from ...errors import InputError
from ...utils.files import atomic
from ...utils.parallel import ordered_map
from .copies import find_duplicates
from .harvest import harvest
from .labelling import Rules
from .repositories import Repository

_PART = SCHEMA.append(pa.field("sketch", pa.list_(pa.int64())))


@dataclass
class Tally:
    kept: Counter[tuple[str, str]] = field(default_factory=Counter)  # by evidence and split
    left_out: Counter[str] = field(default_factory=Counter)

    @property
    def reasons(self) -> str:
        return ", ".join(f"{count:,} {reason}" for reason, count in self.left_out.most_common())


def _write_part(folder: Path, job: tuple[int, tuple[Repository, Rules]]) -> tuple[Path, Counter[str]]:
    number, (repository, rules) = job
    rows, left_out = repository.read(partial(harvest, rules=rules))
    origin = {"repository": repository.name, "owner": repository.owner, "split": split_of(repository.owner)}
    path = folder / f"{number}.parquet"
    pq.write_table(pa.Table.from_pylist([row | origin for row in rows], _PART), path)
    return path, left_out


def _originals(parts: list[Path]) -> np.ndarray:
    """For each row, whether no earlier file is the same. So an agent's copy of a person's file stays human."""
    table = pa.concat_tables(pq.read_table(part, columns=["date", "label", "sketch"]) for part in parts)
    order = np.lexsort((table["label"].to_numpy(), table["date"].to_numpy()))
    duplicates = find_duplicates(sketch.as_py() for sketch in table["sketch"].take(order))
    is_original = np.ones(len(table), bool)
    is_original[order[list(duplicates)]] = False
    return is_original


def build_corpus(repositories: Sequence[tuple[Repository, Rules]], output: Path) -> Tally:
    tally, parts = Tally(), []
    with TemporaryDirectory(prefix="codedetect-") as folder:
        work = ordered_map(partial(_write_part, Path(folder)), enumerate(repositories), len(repositories), ahead=32)
        for part, left_out in tqdm(work, total=len(repositories), unit="repository", disable=None):
            parts.append(part)
            tally.left_out += left_out
        is_original = _originals(parts)
        tally.left_out += Counter(duplicate=int((~is_original).sum()))
        if not is_original.any():
            raise InputError(
                f"no file has evidence of who wrote it{f' (left out: {tally.reasons})' if tally.left_out else ''}. "
                "For recent human code, pass --human_before or --human"
            )
        with atomic(output) as scratch, pq.ParquetWriter(scratch, SCHEMA, compression="zstd") as writer:
            for part in parts:
                table = pq.read_table(part, columns=SCHEMA.names)
                table, is_original = table.filter(is_original[: len(table)]), is_original[len(table) :]
                writer.write_table(table)
                tally.kept.update(zip(table["evidence"].to_pylist(), table["split"].to_pylist(), strict=True))
    return tally

"""Awkward input never crashes the lexer, the cleaner or the table reader. The benchmark times the same inputs."""

import random
from contextlib import suppress

import pandas as pd
import pytest
from helpers import make_rows

from benchmarking.growth import awkward_text, measure_growth, operations
from codedetect.data.tables import Table
from codedetect.errors import InputError
from codedetect.text.cleaning import clean, split_lines


def test_awkward_text_gives_a_result_or_a_clear_error(tmp_path):
    work = operations(tmp_path).values()
    for text in (awkward_text(seed, 400) for seed in range(300)):
        for operation in work:
            operation(text)
        numbers = clean(text).line_numbers
        assert numbers == sorted(set(numbers)) and set(numbers) <= set(range(1, len(split_lines(text)) + 1))


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.csv.xz", "a.csv.bz2", "a.json", "a.parquet", "a.xlsx"])
def test_a_damaged_table_gives_rows_or_a_clear_error(tmp_path, name):
    table, path, rng = pd.DataFrame(make_rows(8)), tmp_path / name, random.Random(0)
    save = {"json": table.to_json, "parquet": table.to_parquet, "xlsx": table.to_excel}.get(name[2:], table.to_csv)
    save(path, **{"orient": "records"} if "json" in name else {"index": False})
    whole, refused = path.read_bytes(), 60
    assert len(list(Table(path))) == 8
    for _ in range(60):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.choice([b"", rng.randbytes(2) + whole[at + 2 :]]))
        with suppress(InputError):
            list(Table(path))
            refused -= 1
    assert refused > 10


@pytest.mark.parametrize(
    "text", ["/*i*/ " * 400_000 + "\n", "\n" * 200_000 + "/*copyright*/ " * 100_000 + "\n"], ids="ab"
)
def test_a_line_of_many_comments_is_cleaned(text):
    """In quadratic time, each of these would take many minutes."""
    assert clean(text + "int b;\n", keep_opening=False).text == "int b;\n"


def test_the_benchmark_reports_each_operation(tmp_path):
    assert [entry["work"] for entry in measure_growth(2, 1, tmp_path, size=20)] == list(operations(tmp_path))

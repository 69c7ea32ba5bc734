import csv
import gzip
import io
import json
import lzma

import openpyxl
import pandas as pd
import pytest
from helpers import write_parquet
from hypothesis import given
from hypothesis import strategies as st

from codedetect.data.formats import json as json_format
from codedetect.data.formats import text as text_format
from codedetect.data.tables import Table
from codedetect.errors import InputError
from codedetect.text.limits import MAX_SNIPPET_CHARACTERS

ROWS = [
    {"id": "007", "code": '  print("a, b; c")\n\n\tcode\nid,code,label', "label": "1"},
    {"id": "1e3", "code": "null", "label": "0"},
    {"id": "é", "code": "NA", "label": "0"},
    {"id": "4", "code": "", "label": "1"},
]


def delimited(header=("id", "code", "label"), rows=ROWS, **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | options).writerows([header, *(row.values() for row in rows)])
    return text.getvalue()


def read(folder, name, content, *args):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(Table(folder / name, *args))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", delimited()),
        ("a.CSV", "\ufeff" + delimited(lineterminator="\r\n")),
        ("a.csv", delimited(delimiter=";")),
        ("a.csv", "sep=;\n" + delimited(delimiter=";")),
        ("a.tsv", delimited(delimiter="\t")),
        ("a.csv", delimited(delimiter="\t")),
        ("a.csv", delimited((" ID", "Code ", " LABEL "))),
        ("a.csv", delimited(quoting=csv.QUOTE_ALL)),
        ("a.csv", "\n\n" + delimited().replace("\n1e3", "\n\n,,\n1e3") + " \n,,\n"),
        ("a.csv", "Code\nExported, on Monday,\n\n" + delimited()),
        ("a.csv", delimited(lineterminator="\v").replace("\v", ",,\n")),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("a.json", json.dumps(ROWS, indent=1)),
        ("a.csv", delimited().encode("cp1252")),
        ("a.txt", delimited(delimiter="\t").encode("utf-16")),
        ("a.json", ("\ufeff" + json.dumps(ROWS, ensure_ascii=False)).encode("utf-16-be")),
        ("a.csv.gz", gzip.compress(delimited().encode("cp1252"), mtime=0)),
        ("a.JSONL.xz", lzma.compress("\n".join(map(json.dumps, ROWS)).encode())),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, name, content) == ROWS


@given(
    st.text(st.characters(codec="utf-8", exclude_characters="\0")),
    st.sampled_from(["utf-8", "utf-16"]),
    st.integers(1, 9),
)
def test_any_text_comes_back_wherever_the_blocks_end(tmp_path_factory, code, encoding, half):
    rows = [{"id": str(number), "code": code} for number in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        for module in (json_format, text_format):
            patch.setattr(module, "_BLOCK", 2 * half)
        content = json.dumps(rows, ensure_ascii=False).encode(encoding)
        assert read(tmp_path_factory.getbasetemp(), "any.json", content) == rows


def test_an_accent_far_into_a_windows_file(tmp_path):
    assert read(tmp_path, "a.csv", ("code\n" + ("x" * 999 + "\n") * 1200 + "“é”").encode("cp1252"))[-1]["code"] == "“é”"


def test_a_workbook_with_a_title_notes_and_a_snippet_like_a_formula(tmp_path):
    def save(*rows):
        book = openpyxl.Workbook()
        book.active.append(["Notes"])
        sheet = book.create_sheet()
        for row in (["Exported on Monday"], [], ["ID", "Code", "label"], *rows):
            sheet.append(row)
        book.save(tmp_path / "a.xlsx")
        return [list(row.values()) for row in Table(tmp_path / "a.xlsx")]

    found = save([7, "=begin", 1.0], [], ["007", " a_x000D_\nb", 0], [8, None, 1])
    assert found == [["7", "=begin", "1"], ["007", " a\r\nb", "0"], ["8", "", "1"]]
    with pytest.raises(InputError, match=r"row 4.*Excel's limit"):
        save([1, "x" * 40_000, 0])


@pytest.mark.parametrize("index", [pd.RangeIndex(100, 1300, 2), pd.Index(range(100, 1300, 2)).astype(str)])
def test_ids_in_a_pandas_index(tmp_path, index):
    pd.DataFrame({"code": "x"}, index.rename("ID")).to_parquet(tmp_path / "a.parquet")
    assert [row["id"] for row in Table(tmp_path / "a.parquet")] == list(map(str, range(100, 1300, 2)))


def test_a_space_after_each_separator_is_not_part_of_the_snippet(tmp_path):
    assert [row["code"] for row in read(tmp_path, "a.csv", 'id, "code"\n1, "  a, b"\n2, c\n')] == ["  a, b", "c"]
    assert [row["code"] for row in read(tmp_path, "a.csv", "id,code\n1, a\n")] == [" a"]


def test_other_column_names(tmp_path):
    chosen = {"id": "row", "code": "source text", "label": "y"}
    assert read(tmp_path, "a.csv", delimited(("Row", "Source_Text", "y")), chosen) == ROWS


def test_parquet_cells_become_text_and_ids_count_from_zero(tmp_path):
    path = write_parquet(tmp_path / "a.parquet", [{"Code": None, "label": 1.0}, {"Code": "x", "label": 0.0}])
    assert list(Table(path)) == [{"id": "0", "code": "", "label": "1"}, {"id": "1", "code": "x", "label": "0"}]


def test_one_column_keeps_an_empty_snippet(tmp_path):
    assert [row["code"] for row in read(tmp_path, "a.csv", 'code\na;b\n""\n\nc\n')] == ["a;b", "", "c"]


def test_a_long_cell_is_read_whole(tmp_path):
    rows = [{"id": "1", "code": "x = 1\n" * 90_000, "label": "0"}]
    assert read(tmp_path, "a.csv", delimited(rows=rows)) == rows


@given(st.lists(st.text("ab\"',;\t\r\n |é\u2028"), min_size=1), st.sampled_from(",;\t"))
def test_any_snippets_come_back_as_written(tmp_path_factory, snippets, separator):
    rows = [{"id": str(number), "code": code, "label": "0"} for number, code in enumerate(snippets)]
    content = delimited(rows=rows, delimiter=separator, lineterminator="\r\n")
    assert read(tmp_path_factory.getbasetemp(), "any.csv", content) == rows


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", delimited().encode("utf-16-le"), "UTF-16 without a byte-order mark"),
        pytest.param("a.csv", ("code\né\n" + "x\n" * 600_000).encode() + b"\xe9", "one encoding", id="mixed"),
        ("a.csv.gz", gzip.compress(delimited().encode(), mtime=0)[:-20], "cannot be read"),
        ("a.csv.gz", delimited(), "cannot be read"),
        ("a.json", json.dumps(ROWS)[:-1], "item 5"),
        ("a.json", json.dumps(ROWS)[:-9], "item 4"),
        ("a.json", json.dumps(ROWS) * 2, "goes on after"),
        ("a.json", "[]", "is empty"),
        ("a.json", '{"code": {"0": "x"}}', "array of objects"),
        ("a.xls", "PK", "unknown extension"),
        ("a.parquet", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        ("a.parquet", "code\nx\n", "cannot be read as Parquet"),
        ("a.csv", "id;text\n1;x\n", "no 'code' column (it has 'id', 'text'): name it with --code_column"),
        ("a.csv", 'id,text\n1,"x\ncode\ny"\n', "no 'code' column"),
        ("a.csv", "", "is empty"),
        ("a.csv", "\ufeff\n\n", "is empty"),
        ("a.csv", "id,code\n", "a header and no rows"),
        ("a.csv", "id,code\n1,x\n2,f(a, b)\n", "line 3: 3 cells under a header of 2"),
        ("a.csv", 'id,code\n1,"x\n2,y\n', "line 2: unexpected end of data"),
        ("a.csv", "ID,id,code\n1,2,x\n", "several id columns"),
        ("a.jsonl", '{"code": "x"}\n{"code": \n', "line 2"),
        ("a.jsonl", '{"code": "x"}\n{"text": "y"}\n', "line 2: no 'code'"),
        ("a.xlsx", "PK", "cannot be read as .xlsx"),
        pytest.param("a.csv", "code\na\n" + "x" * (MAX_SNIPPET_CHARACTERS + 9), "limit", id="long csv"),
        pytest.param("a.jsonl", json.dumps({"code": "x" * (MAX_SNIPPET_CHARACTERS + 1)}), "limit", id="long json"),
    ],
)
def test_bad_files_get_one_line_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError) as raised:
        read(tmp_path, name, content)
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_table_in_two_encodings_is_refused(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("code\n# café\n".encode() + "# déjà\n".encode("cp1252"))
    with pytest.raises(InputError, match="only some lines are UTF-8"):
        list(Table(path).records("code"))

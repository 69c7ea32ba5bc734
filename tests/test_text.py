import pytest
from hypothesis import given
from hypothesis import strategies as st

from codedetect.text.lexer import guess_dialect
from codedetect.text.prefix import content_type, structural_prefix
from codedetect.text.views import PHRASES, delexicalise, mix

CODE_LIKE = st.lists(st.sampled_from([*"\"'`\\#/*\n ;{x1é", '"""', "def ", "//", "/*", "*/"])).map("".join)


def delex(code):
    return delexicalise(code, guess_dialect(code))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("def half(n):\n    return n // 2  # floor", "def ID(ID):\n    return ID // NUM  "),
        ("int a = b; // it's b", "int ID = ID; "),
        (
            '#include <bits/stdc++.h>\n#define N 1e-5\nchar *s = "// no";',
            "#include STR\n#define ID NUM\nchar *ID = STR;",
        ),
        ("x = '# no' + f\"a{b}\"", "ID = STR + STR"),
        ('def f():\n    """One.\n    Two."""\n    pass', "def ID():\n    STR\n\n    pass"),
        ("a(); /* one\ntwo */ b(0xFF, 1.5f);", "ID(); \n ID(NUM, NUM);"),
        ("# if it's so\nprint(1)", "\nID(NUM)"),
        ("Here's why it doesn't work.", "ID'ID ID ID ID'ID ID."),
        ("fn f<'a>(x: &'a str) {\ncout<<'a';", "fn ID<'a>(ID: &'a ID) {\nID<<STR;"),
        ('s = "never closed\nnext', "ID = STR\nID"),
        ("const t = `a\n${b}`;", "const ID = STR\n;"),
        ("```python\nx = 1\n```", "```ID\nID = NUM\n```"),
        ("", ""),
        ("c = {\n    'a': 1,\n}\nmid = (lo + hi) // 2\n", "ID = {\n    STR: NUM,\n}\nID = (ID + ID) // NUM\n"),
        ("f([\n  {\n    1: 2}])\nn //= 2", "ID([\n  {\n    NUM: NUM}])\nID //= NUM"),
        ("a = 1;\nb = 2;\nfor x in y:\n  c = a // b;", "ID = NUM;\nID = NUM;\nfor ID in ID:\n  ID = ID // ID;"),
        ("module.exports = {\n  a: 1, // one\n}", "ID.ID = {\n  ID: NUM, \n}"),
        ("void f()\r\n{\r\n  g(a // b\n  );\r\n}", "void ID()\r\n{\r\n  ID(ID \n  );\r\n}"),
        ("#define A 1 // one\n#define B 2", "#define ID NUM \n#define ID NUM"),
    ],
)
def test_delexicalising(code, expected):
    assert delex(code) == expected


@given(CODE_LIKE)
def test_delexicalising_keeps_every_line_and_no_name(code):
    assert delex(code).count("\n") == code.count("\n")
    assert not set(delex(code).replace("'x", "")) & set("1é")


@pytest.mark.parametrize(
    "unit", ['"\\', "'\\", "/* ", "`", " ", "a ", "\n", "a(", "'", '""" "', "1.", "#", "if ", "; "]
)
@pytest.mark.parametrize("start", ["", "{\n"])
def test_long_hostile_snippets_finish(start, unit):
    """In quadratic time, each of these would take hours."""
    code = start + unit * (475_000 // len(unit))
    assert delex(code).count("\n") == code.count("\n")
    assert structural_prefix(code).startswith("[")


@given(CODE_LIKE)
def test_mixing_only_inserts_comment_lines(code):
    dialect = guess_dialect(code)
    lines = mix(code, dialect).split("\n")
    comments = {f"{dialect.comment_mark} {phrase}" for phrase in PHRASES}
    assert "\n".join(line for line in lines if line not in comments) == code
    added = sum(line in comments for line in lines)
    assert added in ((1, 2, 3) if len(code.splitlines()) >= 3 else (0,))
    assert mix(code, dialect) == "\n".join(lines)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("f(x)", "fragment"),
        ("f(x)\nsome words", "clean"),
        ("This is the idea\nand this is why\nf(x)", "fragment"),
        ("alpha\nbeta\nf(x)", "mixed"),
        ("alpha\nbeta\ngamma\ndelta\nepsilon\nf(x)", "fragment"),
    ],
)
def test_content_type(code, expected):
    assert content_type(code) == expected


def test_prefix():
    assert structural_prefix("class A:\n  def f():\n    for x in y: g(x)") == "[clean short class loop function]\n"
    assert structural_prefix("static int add(int a)\n{\n}") == "[clean short function]\n"
    lengths = [structural_prefix("f(x);\n" * lines).split()[1] for lines in (19, 20, 59, 60)]
    assert lengths == ["short]", "medium]", "medium]", "long]"]

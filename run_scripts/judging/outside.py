"""People's and models' code from public repositories, in the task's eight languages. It only ever judges a design."""

import csv
import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, zip_longest
from pathlib import Path

import pandas as pd

from codedetect.errors import InputError
from codedetect.scan.corpus.repositories import Repository, locate
from codedetect.text.decoding import decode
from codedetect.text.sourcefiles import is_generated, is_vendored
from codedetect.utils.files import fingerprint
from codedetect.utils.git import Git

LISTING = Path(__file__).with_name("sources.csv")
LANGUAGES = {
    "py": "Python",
    "cpp": "C++",
    "java": "Java",
    "go": "Go",
    "php": "PHP",
    "cs": "C#",
    "c": "C",
    "js": "JavaScript",
}
QUOTAS = {"human": 280, "machine": 120}  # rows for each language, which gives about the mix of the task's test set
_SIZES = range(100, 10_000)  # characters
_PER_FILE = 12  # functions

_OPENING = re.compile(r"""\A(?:\s*(?:/\*.*?\*/|(?://|#(?!include))[^\n]*|("{3}|'{3}).*?\1))+""", re.DOTALL)
_COMMENT = r"(?:(?P=indent) ?(?://|/?\*|[@\[]).*\n)*"  # with annotations
_FUNCTION = re.compile(
    rf"^(?=(?P<indent>[ \t]*+)){_COMMENT}(?P=indent)"
    r"(?:(?:async )?def .*\n(?:(?:(?P=indent)[ \t)].*)?\n)++"
    r"|(?!if|for|while|switch|try|do|else|using|lock|catch)\w.*\(.*(?:\{\n|\n(?P=indent)\{\n)"
    r"(?:(?:(?P=indent)[ \t].*|#.*)?\n)++(?P=indent)\}.*)",
    re.MULTILINE,
)


def functions_in(text: str) -> list[str]:
    """Each outermost function with the comment above it, found by indentation alone."""
    return [textwrap.dedent(match[0]) for match in _FUNCTION.finditer(text)]


def _snippets(path: str, text: str, unit: str) -> Iterator[tuple[str | None, str]]:
    language = LANGUAGES.get(path.rpartition(".")[2])
    if unit == "answers":  # a benchmark's records, with the code that it took out of each reply
        for record in map(json.loads, text.splitlines() if path.endswith(".ndjson") else [text]):
            code = record.get("code") or record.get("extracted_answer") or ""
            yield {"python": "Python", "javascript": "JavaScript"}.get(record.get("language", "python")), code
    elif unit == "function":
        found = [] if is_generated(path, text) or is_vendored(path) else functions_in(text)
        yield from ((language, code) for code in sorted(found, key=fingerprint)[:_PER_FILE])
    else:  # a completion follows a comment in which a person set the problem
        yield language, _OPENING.sub("", text) if unit == "completion" else text


def _read(source: dict[str, str], folder: Path) -> dict[str, list[str]]:
    """Snippets by language, in an order that is random but always the same."""
    git, unit, quota = Git(folder), source["unit"], QUOTAS[source["label"]]
    paths = [
        x
        for x in git("ls-tree", "-rz", "--name-only", source["commit"]).split("\0")
        if re.fullmatch(source["paths"], x)
    ]
    found: dict[str, dict[str, None]] = defaultdict(dict)
    with git.blobs(10_000_000) as blobs:
        for path in sorted(paths, key=fingerprint)[: 4 * quota if unit == "answers" else None]:
            known = LANGUAGES.get(path.rpartition(".")[2])
            if unit != "answers" and (not known or len(found[known]) >= quota):
                continue
            text = decode(blobs[f"{source['commit']}:{path}"] or b"").text.replace("\r\n", "\n")
            snippets = sorted(_snippets(path, text, unit), key=fingerprint)
            for language, code in snippets[: 1 if unit == "answers" else None]:
                # A file's edges say nothing of its author, so none is kept.
                if language and len(code.strip()) in _SIZES:
                    found[language][code.strip()] = None
    return {language: list(codes) for language, codes in found.items()}


def outside_rows(listing: Path, look: str, clones: Path | None) -> pd.DataFrame:
    """Each language's quota is shared evenly among the sources that have it."""
    groups = defaultdict(list)
    with listing.open(encoding="utf-8", newline="") as file:
        sources = [row for row in csv.DictReader(file) if row["look"] == look]
    if clones and (missing := sorted({x["repository"] for x in sources if not (clones / x["repository"]).is_dir()})):
        raise InputError(f"{clones} lacks {', '.join(missing)}: clone them there, or leave out --clones")
    for source in sources:
        name = source["repository"]
        repository = Repository(name, clones / name) if clones else locate(f"https://github.com/{name}")
        for language, codes in repository.read(partial(_read, source)).items():
            groups[language, source["label"]].append([(code, name) for code in codes])
    rows = [
        (code, label, language, name)
        for (language, label), sources in groups.items()
        for code, name in islice(filter(None, chain.from_iterable(zip_longest(*sources))), QUOTAS[label])
    ]
    return pd.DataFrame(rows, columns=["code", "label", "language", "source"])

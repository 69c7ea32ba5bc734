"""Writing tables and figures as Markdown, LaTeX and one HTML page. Whatever came from the data stays text."""

from collections.abc import Iterator
from pathlib import Path

from ..utils.files import write_text
from ..utils.markdown import markdown_table, markdown_text
from ..utils.terminal import printable
from .figures import SYSTEMS, Picture
from .pages import render_page
from .report import NOT_RUN, PUBLISHED, ReportTable, Results

_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"},
    **{"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$"},
}


def introduction(scale: str) -> list[str]:
    return [
        f"Scale: {scale}. A figure reproduces a published one only if it has the paper's backbone and all of its data. "
        "The line under each table gives our backbone and training rows, and a row names in brackets every other "
        "departure from the paper.",
        "Intervals are 95% intervals, from a bootstrap over the scored rows that is paired for a difference between "
        "runs. With several seeds, a figure is their mean ± one standard deviation, and its interval and any verdict "
        "allow for the variation between seeds. With one seed, they cannot.",
        *(f"Published figures: {paper['source']}." for paper in PUBLISHED.values()),
    ]


def _markdown_blocks(scale: str, tables: list[ReportTable], pictures: list[Picture]) -> Iterator[str]:
    yield "# The papers' tables and figures"
    yield from introduction(scale)
    for table in tables:
        yield f"## {table.title}"
        yield markdown_table(table.header, table.rows)
        yield " ".join(map(markdown_text, table.notes))
    for picture in pictures:
        yield f"## {picture.title}"
        yield f"![{picture.title}](figures/{picture.path.name})" if picture.path else NOT_RUN
        yield " ".join(map(markdown_text, picture.notes))


def markdown(scale: str, tables: list[ReportTable], pictures: list[Picture]) -> str:
    return "\n\n".join(filter(None, _markdown_blocks(scale, tables, pictures)))


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(c, c if c.isascii() else "?") for c in printable(text))


def _latex(scale: str, tables: list[ReportTable]) -> Iterator[str]:
    yield r"\documentclass{article}\usepackage[margin=2cm]{geometry}\usepackage{booktabs,graphicx}"
    yield r"\setlength{\parindent}{0pt}\begin{document}"
    yield from (_latex_text(line) + r"\par\smallskip" for line in introduction(scale))
    for table in tables:
        columns = "".join("p{8cm}" if max(map(len, column)) > 60 else "l" for column in zip(*table.rows, strict=True))
        header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in [table.header, *table.rows])
        yield rf"\begin{{table}}[!htbp]\small\caption{{{_latex_text(table.title)}}}\smallskip"
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield from (rf"\begin{{tabular}}{{{columns}}}\toprule", header, r"\midrule", *rows)
        yield r"\bottomrule\end{tabular}}"
        yield rf"\par\smallskip\footnotesize {_latex_text(' '.join(table.notes))}\end{{table}}"
    yield r"\end{document}"


def _html(scale: str, tables: list[ReportTable], pictures: list[Picture], results: Results) -> str:
    return render_page(
        "report.html.jinja",
        introduction=introduction(scale),
        tables=tables,
        pictures=pictures,
        runs={name: results[name][0] for name in SYSTEMS if results[name]},
    )


def write_reports(
    output: Path, scale: str, tables: list[ReportTable], pictures: list[Picture], results: Results
) -> None:
    for name, text in {
        "tables.md": markdown(scale, tables, pictures),
        "tables.tex": "\n".join(_latex(scale, tables)),
        "report.html": _html(scale, tables, pictures, results),
    }.items():
        write_text(output / name, text + "\n")

"""Every table and figure, in the order of the report."""

from collections.abc import Iterable

from . import errata, figures, findings, omega, ours, overview, ucsc
from .report import ReportTable, Results, provenance

SECTIONS = {
    name: section
    for module in (overview, omega, ucsc, findings, ours, errata, figures)
    for name, section in module.SECTIONS.items()
}


def build_tables(results: Results, names: Iterable[str]) -> list[ReportTable]:
    """The table of the data comes first. The overview has the backbone and the rows in each row, and needs no note."""
    tables = [overview.data_table(results)]
    for name in names:
        if build := SECTIONS[name].build:
            tables.append(table := build(results))
            table.notes += [] if name in overview.SECTIONS else provenance(results, SECTIONS[name].experiments)
    return tables

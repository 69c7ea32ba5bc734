"""Figures as the benchmark reports them."""

from collections.abc import Iterable
from statistics import median


def spread(values: Iterable[float], form: str = ",.2f", unit: str = "") -> str:
    """The median, with the range."""
    values = sorted(values)
    return f"{median(values):{form}}{unit}" + f" ({values[0]:{form}} to {values[-1]:{form}})" * (len(values) > 1)


def against_rivals(work: str, rows: int, times: dict[str, list[float]]) -> dict[str, str]:
    """Our rate, and in each round how many times as fast as each rival that is."""
    ours = times["ours"]
    entry = {"work": work, "rows/s": spread(rows / seconds for seconds in ours)}
    for name in (name for name in times if name != "ours"):
        ratios = [theirs / mine for theirs, mine in zip(times[name], ours, strict=True)]
        if name == "ceiling":
            entry["share of the ceiling"] = spread(ratios, ".0%")
        else:
            entry[f"against {name}"] = spread(ratios, ".2f", "×")
    return entry

"""Thresholds for chosen false-positive rates, from the scores of files that people wrote."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from ..errors import InputError
from ..utils.files import read_json, write_json

FORMAT = 1
CALIBRATION_FILE = "calibration.json"
MAX_RATE = 0.5
# Those of the bundled detector, and of any model rebuilt like it.
RATES = (0.001, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02, 0.03, 0.04, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5)


def files_needed(rate: float) -> int:
    return math.ceil(1 / rate - 1 - 1e-9)


@dataclass(frozen=True)
class Calibration:
    model: str  # its fingerprint
    preprocessing: str  # all else that the scores depend on
    languages: list[str]  # of the files
    rates: list[float]  # ascending
    thresholds: list[float]  # a score must be above one to be flagged at that rate

    @classmethod
    def from_scores(cls, model: str, preprocessing: str, languages: Iterable[str], scores: Sequence[float]) -> Self:
        """A further file like these n is above the kth highest with probability k / (n + 1) at most."""
        highest = sorted(scores, reverse=True)[: int((len(scores) + 1) * MAX_RATE)]
        return cls(
            model, preprocessing, sorted(languages), [(k + 1) / (len(scores) + 1) for k in range(len(highest))], highest
        )

    @classmethod
    def load(cls, path: Path, model: str, preprocessing: str) -> Self:
        try:
            stored = read_json(path)
            is_known = stored["format"] == FORMAT
            rates, thresholds = ([float(value) for value in stored[name]] for name in ("rates", "thresholds"))
            # Files from before 0.3.0 have no such key. The thresholds that a rebuild set were checked, and still hold.
            made_with = stored.get("preprocessing", preprocessing if rates == list(RATES) else "")
            calibration = cls(stored["model"], made_with, list(stored["languages"]), rates, thresholds)
        except ValueError, KeyError, TypeError:
            is_known = False
        if not is_known or not 0 < len(rates) == len(thresholds) or not all(0 <= x <= 1 for x in rates + thresholds):
            raise InputError(f"{path} is not a file from this version's `codedetect calibrate`")
        if calibration.model != model:
            raise InputError(f"{path} was made for other weights: run `codedetect calibrate` again")
        if calibration.preprocessing != preprocessing:
            raise InputError(
                f"{path} was made when files were prepared differently, so its thresholds no longer fit the scores: "
                "run `codedetect calibrate` again"
            )
        return calibration

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT} | asdict(self))

    def threshold(self, rate: float) -> float:
        place = bisect_right(self.rates, rate * (1 + 1e-9))
        if not place:
            raise InputError(
                f"the calibration cannot vouch for a rate below {self.rates[0]:.3g}: raise --fpr, "
                f"or calibrate on at least {files_needed(rate):,} files"
            )
        return self.thresholds[place - 1]

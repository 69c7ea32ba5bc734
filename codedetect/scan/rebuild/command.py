"""From the list of repositories to the model, its thresholds and its measured rates."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from ...data.corpus_format import is_corpus
from ...detectors.linear.backend import LinearBackend
from ...detectors.linear.model import WEIGHTS_FILE, LinearModel
from ...errors import InputError
from ...utils.files import atomic, code_fingerprint, file_fingerprint, fingerprint
from ...utils.locks import claim_folder
from ..calibration import CALIBRATION_FILE, RATES, Calibration
from ..corpus.build import build_corpus
from ..corpus.command import print_tally
from .fitting import fit, log_odds, with_features
from .listing import LISTING, read_listing
from .tables import results
from .thresholds import DEFAULT, thresholds
from .validation import check_thresholds, cross_validate


def _load_rows(listing: Path, clones: Path | None, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    entries = read_listing(listing, clones)
    path = folder / f"corpus-{fingerprint(file_fingerprint(listing), code_fingerprint('scan/corpus', 'text'))}.parquet"
    if not is_corpus(path):
        print_tally(build_corpus([(entry.repository, entry.rules) for entry in entries], path))
    rows = pd.read_parquet(path)
    rows["role"] = rows.repository.map({entry.repository.name: entry.role for entry in entries})
    rows = with_features(rows[(rows.role == "train") | (rows.evidence == "vouched-project")])
    train, recent = rows[rows.role == "train"], rows[rows.role == "threshold"]
    if train.label.nunique() < 2 or recent.owner.nunique() < 2:
        raise InputError(f"{listing} must give both kinds of file to train on, and two owners to set thresholds")
    return train, recent


def _save(model: LinearModel, limits: np.ndarray, train: pd.DataFrame, folder: Path) -> None:
    """The bias is moved so that a score of 0.5 is the default threshold, and `Detector.predict` is as careful."""
    shift = limits[DEFAULT]
    moved = replace(model, bias=model.bias - shift, machine_share=expit(logit(model.machine_share) - shift))
    with atomic(folder / WEIGHTS_FILE) as scratch:
        scratch.write_bytes(moved.to_bytes())
    weights, languages = file_fingerprint(folder / WEIGHTS_FILE), sorted(set(train.language))
    Calibration(weights, LinearBackend.preprocessing, languages, list(RATES), expit(limits - shift).tolist()).save(
        folder / CALIBRATION_FILE
    )
    commits = train.groupby("repository").commit.agg(lambda names: " ".join(sorted({name[:12] for name in names})))
    commits.rename("commits").to_csv(folder / "commits.csv", lineterminator="\n")


def main(argv: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(description="Rebuild and measure the bundled detector.")
    parser.add_argument("--output_dir", type=Path, default=Path("runs/scanner"), help="default: %(default)s")
    parser.add_argument("--repositories", type=Path, default=LISTING, help="default: the bundled detector's list")
    parser.add_argument("--clones", type=Path, help="a folder of mirrors, as owner/name (default: download them)")
    args = parser.parse_args(argv)
    with claim_folder(args.output_dir):
        _rebuild(args)


def _rebuild(args: argparse.Namespace) -> None:
    train, recent = _load_rows(args.repositories, args.clones, args.output_dir)
    train, trials = cross_validate(train, recent)
    model = fit(train)
    late = train.log_odds[train.evidence == "vouched-date"].to_numpy()
    recent = recent.assign(log_odds=log_odds(model, recent))
    _save(model, thresholds(late, recent.log_odds.to_numpy(), recent.owner), train, args.output_dir / "model")

    report = results(train, check_thresholds(late, recent), trials)
    (args.output_dir / "results.md").write_text(report, encoding="utf-8")
    print(f"{report}\nWrote {args.output_dir / 'model'}")

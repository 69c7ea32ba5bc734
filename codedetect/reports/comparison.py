"""`codedetect compare`: finished runs side by side, with the settings that differ and paired intervals."""

import glob
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, examples, first_line
from ..recipes.applicability import without_effect
from ..runs.estimates import Estimate, Scores, Term, share_rows
from ..runs.method import differing, method_of
from ..runs.stored import RESULTS, Runs, read_results, sweep_members
from ..utils.terminal import print_table
from .report import inline


def _read(name: str) -> Runs:
    path = Path(name).expanduser()
    if path.is_file() or (path / RESULTS).is_file():
        return [read_results(path)]
    # An export holds the seeds of `frozen` side by side, as frozen-seed1 and so on.
    members = (
        sweep_members(path) if path.exists() else sorted(path.parent.glob(f"{glob.escape(path.name)}-seed*/{RESULTS}"))
    )
    if not members:
        state = f"has no {RESULTS}, so it is not a finished run" if path.is_dir() else "does not exist"
        raise InputError(f"{name} {state}: pass the --output_dir of a `codedetect train` that has finished")
    runs = sorted(map(read_results, members), key=lambda run: run["seed"])
    if changed := [key for key in differing(map(method_of, runs)) if key not in ("fold", "training rows")]:
        raise InputError(f"the runs of {name} differ in their {changed[0]}: name them one by one")
    return runs


def _rows_of(term: Term) -> str:
    first = term.runs[0]
    data, fold = first["data"][term.split], first["settings"]["fold"]
    if term.split != "validation" or fold is None:
        return f"{data['rows']:,} rows of {data['name']}"
    which = f"fold {fold}" if len({run["settings"]["fold"] for run in term.runs}) == 1 else "all folds"
    return f"{which} of {data['name']}"


def _check(names: Sequence[str], terms: Sequence[Term]) -> None:
    first, split = terms[0], terms[0].split
    for name, term in zip(names, terms, strict=True):
        if split not in (scored := term.runs[0]["splits"]):
            remedy = f"pass --split {next(iter(scored))}" if scored else "score it with `codedetect evaluate`"
            raise InputError(f"{name} was not scored on a {split} split: {remedy}")
        theirs, own = (x.runs[0]["labels"] for x in (first, term))
        if own != theirs:
            raise InputError(f"{names[0]} has the labels {examples(theirs, 12)}, and {name} has {examples(own, 12)}")
        if not share_rows([first, term]):
            raise InputError(
                f"{names[0]} and {name} were scored on different rows ({_rows_of(first)}; {_rows_of(term)}), so a "
                "difference would say nothing about the models. Score both on one file with `codedetect evaluate`"
            )


def _description(runs: Runs) -> dict[str, Any]:
    def listed(values: Any) -> str:
        return ", ".join(map(str, dict.fromkeys(values)))

    first = runs[0]
    method, unused = method_of(first), without_effect(first["settings"])
    return method | {
        **dict.fromkeys(method.keys() & unused, "unused"),
        "seed": listed(run["seed"] for run in runs),
        "fold": listed(run["settings"]["fold"] for run in runs),
        "precision": first["hardware"]["precision"],
        "backbone's fingerprint": first["backbone"]["fingerprint"],
        "training data's fingerprint": first["data"]["train"]["fingerprint"],
    }


def _differing_settings(experiments: Sequence[Runs]) -> list[list[str]]:
    described = list(map(_description, experiments))
    keys = differing(described)
    # A fingerprint is shown only if nothing plainer explains why it differs.
    explained = {
        "backbone's fingerprint": {"backbone", "layers", "lora_rank", "head", "prefix", "truncation", "max_length"},
        "training data's fingerprint": {"training file", "training rows", "fold", "sample_seed"},
    }
    shown = [key for key in keys if not explained.get(key, set()) & set(keys)]
    return [[key, *(str(settings.get(key, "")) for settings in described)] for key in shown]


def _verdict(difference: Estimate) -> str:
    low, high = difference.bounds or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else "within noise"


def _compare(names: Sequence[str], split: str | None, as_json: bool) -> None:
    experiments = list(map(_read, names))
    split = split or ("validation" if any("validation" in runs[0]["splits"] for runs in experiments) else "test")
    _check(names, terms := [Term(runs, split) for runs in experiments])
    scores, weights = Scores(terms), np.eye(len(terms))
    # If all classes have rows, a run's figure does not depend on the others, and keeps its usual interval.
    alone = [
        scores.weighted_sum(own.tolist()) if scores.absent else Scores([term]).weighted_sum([1])
        for term, own in zip(terms, weights, strict=True)
    ]
    leads = [scores.weighted_sum((own - weights[0]).tolist()) for own in weights[1:]]
    if as_json:
        runs = [{"name": name, "macro_f1": score.value} for name, score in zip(names, alone, strict=True)]
        differences = [
            {"name": name, "against": names[0], "macro_f1": lead.value, "interval": lead.bounds}
            for name, lead in zip(names[1:], leads, strict=True)
        ]
        print(json.dumps({"runs": runs, "differences": differences}, indent=1))
        if scores.absent:
            print(f"Macro F1: {scores.absent}.", file=sys.stderr)
        return

    print(f"Macro F1 on the {split} split, {_rows_of(terms[0])}, with 95% intervals:")
    changes = ["", *(f"{inline(lead, '+')}: {_verdict(lead)}" for lead in leads)]
    print_table(("run", "macro F1", "against the first"), zip(names, map(inline, alone), changes, strict=True))
    if any(score.spread is None for score in alone):
        print("For a run with one seed, the intervals cannot allow for the seed. Train with --seeds to include it.")
    if settings := _differing_settings(experiments):
        print_table(("setting", *names), settings)
    else:
        print("No setting differs.")


def compare_runs(names: Sequence[str], split: str | None, as_json: bool) -> None:
    try:
        _compare(names, split, as_json)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"a {RESULTS} of these runs is damaged, or is not a training run's ({first_line(error)})"
        ) from None

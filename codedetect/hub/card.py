"""The model card, from a checkpoint's config and `results.json`."""

import re
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData
from jinja2 import Environment, PackageLoader, StrictUndefined, UndefinedError

from ..errors import InputError, first_line
from ..utils.files import read_json

_METRICS = {"macro_f1": "Macro F1", "accuracy": "Accuracy", "weighted_f1": "Weighted F1", "auc": "AUC"}


def _code_span(value: object) -> str:
    """Names of files and models come from the user, and stay text."""
    return "`" + re.sub(r"[`|\s]+", " ", str(value)) + "`"


def _dataset_type(name: str) -> str:
    """The Hub refuses a card unless this looks like a data set's ID, which a file's name need not."""
    return re.sub(r"[^\w./-]+", "-", name, flags=re.ASCII)


def _metadata(results: dict[str, Any], repo_id: str) -> ModelCardData:
    evaluations = [
        EvalResult(
            task_type="text-classification",
            dataset_type=_dataset_type(results["data"][split]["name"]),
            dataset_name=results["data"][split]["name"],
            dataset_split=split,
            metric_type=metric,
            metric_name=title,
            metric_value=metrics[metric],
        )
        for split, metrics in results.get("splits", {}).items()
        for metric, title in _METRICS.items()
        if metrics[metric] is not None
    ]
    # A Hub ID has a slash. Local files and folders are recorded by their last name alone.
    backbone = results.get("backbone", {}).get("name", "")
    return ModelCardData(
        model_name=repo_id.split("/")[-1],
        library_name="transformers",
        pipeline_tag="text-classification",
        tags=["code", "codedetect", "machine-generated-code-detection"],
        base_model=backbone if "/" in backbone else None,
        datasets=sorted({data["name"] for data in results.get("data", {}).values() if "/" in data["name"]}) or None,
        eval_results=evaluations or None,
    )


def model_card(folder: Path, repo_id: str) -> str:
    path = folder / "results.json"
    try:
        return _render(folder, repo_id, read_json(path, {"format": int}) if path.exists() else {})
    except (KeyError, TypeError, AttributeError, UndefinedError) as error:
        raise InputError(f"{path} is damaged ({first_line(error)}): restore it, or delete it to push without") from None


def _render(folder: Path, repo_id: str, results: dict[str, Any]) -> str:
    tokenizer = folder / "tokenizer_config.json"
    templates = Environment(
        loader=PackageLoader("codedetect.hub", "."), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["code"] = _code_span
    return templates.get_template("card.md.jinja").render(
        metadata=_metadata(results, repo_id).to_yaml(),
        repo_id=repo_id,
        results=results,
        config=read_json(folder / "config.json"),
        encoding=read_json(tokenizer).get("code_encoding") if tokenizer.exists() else None,
    )

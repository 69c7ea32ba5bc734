"""Loading models and tokenizers without running a checkpoint's code, and without fetching a kernel."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, PreTrainedConfig
from transformers.utils import logging

from ..errors import InputError, examples, first_line
from ..models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer
from ..utils.integrity import check_files, model_files


@contextmanager
def loading(what: str) -> Iterator[None]:
    """Turn a failure to load into one line, and hide transformers' report on unused and missing weights."""
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or loading a .bin opens a pull request on the Hub
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise InputError(f"cannot load {what}: {first_line(error)}") from None
    finally:
        logging.set_verbosity(verbosity)


def load_config(name: str, **where: Any) -> Any:
    stored, _ = PreTrainedConfig.get_config_dict(name, **where)
    is_ours = stored.get("model_type") == CodeDetectConfig.model_type
    config = (
        CodeDetectConfig.from_dict(stored)
        if is_ours
        else AutoConfig.from_pretrained(name, trust_remote_code=False, **where)
    )
    config._attn_implementation = None  # a config could otherwise name a kernel to download
    return config


def load_weights(kind: Any, name: str, config: Any, **options: Any) -> tuple[Any, list[str]]:
    """Return the model, in float32, and the names of the weights that the checkpoint lacks."""
    options |= {"dtype": torch.float32, "use_kernels": False, "trust_remote_code": False, "output_loading_info": True}
    model, report = kind.from_pretrained(name, config=config, **options)
    return model, sorted(report["missing_keys"])


def load_tokenizer(name: str, config: Any, **where: Any) -> Any:
    if isinstance(config, CodeDetectConfig):
        return CodeDetectTokenizer.from_pretrained(name, **where)
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise ValueError("it has no tokenizer.json, nor vocab.json and merges.txt")
    return tokenizer


def load_classifier(name: str, revision: str | None, local_files_only: bool) -> tuple[Any, Any]:
    """Load a trained model, ours or a stock one, and its tokenizer."""
    where = {"revision": revision, "local_files_only": local_files_only}
    with loading(name):
        if Path(name).is_dir():
            check_files(Path(name), model_files(Path(name)))
        config = load_config(name, **where)
        kind = CodeDetectModel if isinstance(config, CodeDetectConfig) else AutoModelForSequenceClassification
        model, missing = load_weights(kind, name, config, **where)
        if missing:
            raise ValueError(f"it is not a trained classifier, as it lacks weights such as {examples(missing, 1)}")
        return model, load_tokenizer(name, config, **where)

"""Training a finished model further: the settings that built it, and the weights that it can pass on."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from accelerate import PartialState
from transformers import PreTrainedConfig
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from ..errors import InputError
from ..hub.reach import is_local_model
from ..models import CodeDetectConfig, Encoding
from ..recipes import CODEBERT, NO_BACKBONE, UNIXCODER
from ..text.style import GROUPS
from .settings import NEED_OUR_CODE, ModelSettings


def settings_of(config: Any, encoding: Encoding) -> dict[str, Any]:
    """The model settings that would build one of our models again."""
    groups = [group for group, measures in GROUPS.items() if measures.keys() <= set(encoding.style)]
    groups += [name for name in encoding.style if not any(name in GROUPS[group] for group in groups)]
    settings = {name: getattr(encoding, name) for name in ("max_length", "truncation", "prefix", "ensemble", "windows")}
    settings |= {"mode_token": encoding.mode_token, "style": ",".join(groups) or "none", "ngrams": config.ngram_order}
    if config.encoder_config is None:
        return settings | {"encoder_layers": 0}
    layers = -1 if config.trainable_layers is None else config.trainable_layers
    settings |= {"encoder_layers": config.encoder_config.num_hidden_layers, "trainable_layers": layers}
    return settings | {"head": config.head, "pooling": config.pooling}


def stored_settings(name: str) -> dict[str, Any]:
    """The settings of the model `name`, if codedetect trained it. A backbone, or a name that fails, has none."""
    with suppress(InputError, OSError, ValueError, KeyError):
        if name not in (NO_BACKBONE, CODEBERT, UNIXCODER):
            name = Path(name).expanduser().as_posix()
            where = {"local_files_only": is_local_model(name, "")}
            stored, _ = PreTrainedConfig.get_config_dict(name, **where)
            if stored.get("model_type") == CodeDetectConfig.model_type:
                encoding = Encoding.from_dict(get_tokenizer_config(name, **where)["code_encoding"])
                views: dict[str, Any] = {"delexicalise": "delexicalised" in encoding.views}
                views |= {"mixed_probability": 0.4 * ("mixed" in encoding.views)}  # UCSC's
                return settings_of(CodeDetectConfig.from_dict(stored), encoding) | views
            if "class_prior" in stored:
                plain = {setting: getattr(ModelSettings, setting) for setting in NEED_OUR_CODE}
                return plain | {"head": "stock", "max_length": get_tokenizer_config(name, **where)["model_max_length"]}
    return {}


def stored_labels(name: str) -> list[str]:
    """The classes of the model `name` in their order, if codedetect trained it."""
    if not stored_settings(name):
        return []
    names = PreTrainedConfig.get_config_dict(Path(name).expanduser().as_posix())[0].get("id2label", {})
    return [names[number] for number in sorted(names, key=int)]


def inherit_weights(model: Any, encoding: Encoding, earlier: Any, earlier_encoding: Encoding) -> None:
    """Copy the head and the linear scorers, where the labels agree and a part has not changed its kind."""
    if model.config.id2label != earlier.config.id2label:
        PartialState().print("The labels differ from the earlier model's, so its head is replaced by a new one.")
        return
    is_same = {
        "head": model.config.head == earlier.config.head
        and model.config.reads_surprise == earlier.config.reads_surprise,
        "style": encoding.style == earlier_encoding.style,
        "ngrams": model.config.ngram_order == earlier.config.ngram_order,
    }
    for name in is_same:
        if is_same[name] and None not in (part := getattr(model, name), source := getattr(earlier, name)):
            part.load_state_dict(source.state_dict())

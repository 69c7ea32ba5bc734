"""Low-rank adapters through peft. They are merged when training ends, so the checkpoint is an ordinary one."""

from importlib.util import find_spec
from typing import Any

from ..errors import InputError
from ..models import CodeDetectModel


def add_adapters(model: Any, rank: int) -> None:
    """Freeze the encoder and give each of its linear layers an adapter."""
    if not find_spec("peft"):
        raise InputError('--lora_rank needs peft: install codedetect with its "lora" extra')
    from peft import LoraConfig, LoraModel

    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    encoder = model.encoder if isinstance(model, CodeDetectModel) else model.base_model
    model.merge_lora = LoraModel(encoder, config, "default").merge_and_unload


def merge_adapters(model: Any) -> None:
    """Fold the adapters that `add_adapters` made, if it made any, into the encoder's weights."""
    vars(model).pop("merge_lora", lambda: None)()

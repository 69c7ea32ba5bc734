"""Low-rank adapters through peft. They are merged when training ends, so the checkpoint is an ordinary one."""

from collections.abc import Callable
from importlib.util import find_spec

from ..errors import InputError
from ..models import CodeDetectModel


def add_adapters(model: CodeDetectModel, rank: int) -> Callable[[], object]:
    """Freeze the encoder and give each of its linear layers an adapter. Returns the function that merges them."""
    if not find_spec("peft"):
        raise InputError('--lora_rank needs peft: install codedetect with its "lora" extra')
    from peft import LoraConfig, LoraModel

    config = LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    return LoraModel(model.encoder, config, "default").merge_and_unload

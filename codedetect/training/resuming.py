"""Choosing the checkpoint to resume from, and checking that it is whole."""

from pathlib import Path
from typing import Any

import torch

from ..errors import InputError
from ..utils.files import read_json, real_path
from ..utils.integrity import check_files, weight_shapes
from .checkpoints import MARKER, checkpoint_folders, is_resumable, step_of

_NEEDED = ("model.safetensors", "optimizer.pt", "scheduler.pt", "trainer_state.json")


def named_checkpoint(flag: str | None) -> Path | None:
    """The folder that `--resume_from_checkpoint` names. `True` names none: the last one is resumed anyway."""
    if not flag or flag.lower() in ("true", "1", "yes"):
        return None
    if not ((folder := Path(flag).expanduser()) / MARKER).exists():
        raise InputError(f"{flag} is not a whole checkpoint: leave out --resume_from_checkpoint to use the last one")
    return folder


def choose_checkpoint(work: Path, named: Path | None, journal: dict[str, Any]) -> Path | None:
    """The last whole one, unless the user named one from which this run has not started before."""
    last = next((folder for folder in reversed(checkpoint_folders(work)) if is_resumable(folder)), None)
    if named and last and journal.get("origin") == str(real_path(named)):
        return last if last.parent != named.parent or step_of(last) > step_of(named) else named
    return named or last


def check_checkpoint(folder: Path, args: Any, model: torch.nn.Module) -> None:
    random_states = [path.name for path in folder.glob("rng_state*.pth")] or ["rng_state.pth"]
    if args.world_size > 1 and not args.save_on_each_node:
        random_states = [f"rng_state_{process}.pth" for process in range(args.world_size)]
    try:
        check_files(folder, [*_NEEDED, *random_states, *["scaler.pt"] * args.fp16])
        read_json(folder / MARKER, {"whole": dict, "recent": dict, "seconds": float})
        read_json(folder / "trainer_state.json", {"global_step": int})
    except InputError as error:
        raise InputError(f"cannot resume: {error}. Delete that checkpoint, or name an earlier one") from None
    saved, wanted = weight_shapes(folder / "model.safetensors"), model.state_dict()
    if sorted(saved.values()) != sorted(list(weight.shape) for weight in wanted.values()):  # saving may rename them
        raise InputError(f"cannot resume: {folder} holds another kind of model than these flags build")

"""Sharing work among the launcher's processes."""

import atexit
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch.distributed as distributed
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from ..errors import InputError


@atexit.register
def _let_gloo_finish() -> None:
    """Gloo's threads need Python to free the last message, and abort the process if Python is already shutting down.

    They cannot be joined, and `destroy_process_group` leaves them running (pytorch/pytorch#190489).
    """
    if distributed.is_available() and distributed.is_initialized() and "gloo" in distributed.get_backend():
        time.sleep(0.5)


def on_first_process[Result](work: Callable[[], Result]) -> Result:
    """Give all processes the first one's result, or its refusal."""
    outcome: Any = None
    if PartialState().is_main_process:
        try:
            outcome = work()
        except InputError as error:
            outcome = error
    [outcome] = broadcast_object_list([outcome])
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def own_share(items: Sequence[Any]) -> list[Any]:
    """This process's part of `items`. It is never empty: a process with nothing to do gets the last item again."""
    with PartialState().split_between_processes(list(items)) as mine:
        return mine or [items[-1]]


def join_shares(result: np.ndarray, count: int) -> np.ndarray:
    """Give all processes the results for all `count` items, each once and in order."""
    return np.concatenate(gather_object([result]))[:count]


def map_across_processes(work: Callable[[Any], np.ndarray], items: Sequence[Any]) -> np.ndarray:
    return join_shares(work(own_share(items)), len(items))

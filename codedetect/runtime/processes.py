"""Sharing work among the launcher's processes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from ..errors import InputError

Result = TypeVar("Result")


def on_first_process(work: Callable[[], Result]) -> Result:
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


def map_across_processes(work: Callable[[Any], np.ndarray], items: Sequence[Any]) -> np.ndarray:
    """Have each process do its share of `items`. All get the whole result, with each item once, in order."""
    with PartialState().split_between_processes(list(items)) as mine:
        return np.concatenate(gather_object([work(mine)] if mine else []))

"""Cutting a batch of sequences into groups that are cheap to run. Everything here stays on the host."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor


def consecutive_groups(sizes: Sequence[int], budget: int) -> list[slice]:
    """Cut into runs of about equal total size, near `budget` or below it."""
    ends = np.cumsum(sizes)
    count = -(-int(ends[-1]) // budget)
    cuts = np.searchsorted(ends, np.arange(1, count) * ends[-1] / count, side="right")
    edges = sorted({0, *cuts.tolist(), len(sizes)})
    return [slice(start, stop) for start, stop in pairwise(edges)]


def length_groups(lengths: Sequence[int], slack: int, budget: int) -> list[list[int]]:
    """Group sequences, longest first. Padded, a group wastes at most `slack` tokens and holds at most `budget`."""
    groups: list[list[int]] = []
    longest = waste = 0
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        waste += longest - lengths[index]
        if not groups or waste > slack or (len(groups[-1]) + 1) * longest > budget:
            groups.append([])
            longest, waste = lengths[index], 0
        groups[-1].append(index)
    return [sorted(group) for group in groups]


def padding_groups(lengths: Sequence[int], model: Any) -> list[list[int]]:
    """The groups for a model's own padded pass. A further pass pays only where the padding would cost more."""
    narrowness = max(768 // getattr(model.config, "hidden_size", 768), 1)  # a narrow model's tokens cost little
    if model.device.type == "cpu":
        return length_groups(lengths, 32 * min(narrowness, 8), 1024 * min(narrowness, 2))
    return length_groups(lengths, 4096 * narrowness, 32768)


def in_order(results: list[Tensor], groups: list[list[int]]) -> Tensor:
    """Join the groups' results, and put them back in the order of the sequences."""
    joined, places = torch.cat(results), np.concatenate(groups).argsort()
    return joined if (np.diff(places) > 0).all() else joined.index_select(0, to_device(places, joined.device))


def fill_bins(lengths: Sequence[int], width: int) -> list[list[int]]:
    """Put each sequence, longest first, into the first bin that has room for it."""
    bins: list[list[int]] = []
    room = np.full(len(lengths), width)
    for index in np.argsort(np.negative(lengths), kind="stable").tolist():
        number = int((room >= lengths[index]).argmax())
        bins += [[]] * (number == len(bins))
        bins[number].append(index)
        room[number] -= lengths[index]
    return bins


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    """Copy without waiting for the device's queued work, where that is safe.

    It is safe only from pinned memory, which torch keeps until the copy is done. MPS would read the array after it
    has been freed (pytorch/pytorch#189690).
    """
    tensor = torch.from_numpy(array)
    if device.type in ("cpu", "mps") or not torch.accelerator.is_available():
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def starts_of(lengths: Sequence[int]) -> np.ndarray:
    return np.cumsum(lengths) - lengths


def padded_layout(lengths: Sequence[int], group: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """For a group as a padded [sequences, longest] block: each cell's place among the packed tokens, and the mask."""
    sizes = np.asarray(lengths)[group, None]
    columns = np.arange(sizes.max())
    return starts_of(lengths)[group, None] + np.minimum(columns, sizes - 1), columns < sizes

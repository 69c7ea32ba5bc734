"""Checking that a file's IDs name each row once, as a scorer's join needs."""

from collections import Counter
from collections.abc import Callable, Iterable

import numpy as np

from ..errors import InputError, examples


def check_ids(read_ids: Callable[[], Iterable[str]], name: object) -> int:
    """Return the number of rows. Only hashes are held, so the IDs are read again if some seem to repeat."""
    hashes = np.fromiter((hash(cell.strip()) for cell in read_ids()), np.int64)
    remedy = "give each row its own, or name another column with --id_column"
    if len(empty := np.flatnonzero(hashes == hash(""))):
        raise InputError(f"{name} has {len(empty):,} empty IDs, the first in row {empty[0] + 1:,}: {remedy}")
    hashes.sort()
    if suspects := set(hashes[1:][hashes[1:] == hashes[:-1]].tolist()):
        counts = Counter(cell for cell in map(str.strip, read_ids()) if hash(cell) in suspects)
        if repeated := [cell for cell, count in counts.items() if count > 1]:
            raise InputError(f"{name} has {len(repeated):,} repeated IDs, such as {examples(repeated)}: {remedy}")
    return len(hashes)

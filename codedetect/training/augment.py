"""The random part of multi-view training: whether the mixed view applies, and which tokens are masked."""

from typing import Any

import numpy as np

from ..inference import Rows
from ..models import CodeDetectTokenizer
from .arguments import DetectionArguments


def augment(rows: Rows, tokenizer: CodeDetectTokenizer, args: DetectionArguments, step: int) -> Rows:
    """A row's draws come from the seed, the step and its index, so splitting and resuming change nothing."""
    if not args.token_dropout and not args.mixed_probability:
        return rows
    generators = [np.random.default_rng([args.seed, step, index]) for index in rows["index"]]
    unmixed = [rng.random() >= args.mixed_probability > 0 for rng in generators]
    if "features" in rows:
        features = np.array(rows["features"])
        features[unmixed, -1] = features[unmixed, 0]
        return {**rows, "features": features}

    before, after = tokenizer.frame
    candidates = (tokenizer.mask_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id)  # decoders have no mask
    mask = next(token for token in candidates if token is not None)
    changed: dict[str, list[Any]] = {"input_ids": [], "lengths": []}
    for ids, lengths, rng, plain in zip(rows["input_ids"], rows["lengths"], generators, unmixed, strict=True):
        views = np.split(ids.copy(), np.cumsum(lengths)[:-1])
        if plain:
            views[-1] = views[0].copy()
        body = views[0][len(before) : len(views[0]) - len(after)]
        body[rng.random(len(body)) < args.token_dropout] = mask
        changed["input_ids"].append(np.concatenate(views))
        changed["lengths"].append(np.array([len(view) for view in views]))
    return {**rows, **changed}

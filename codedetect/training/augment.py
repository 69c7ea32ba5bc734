"""The random part of multi-view training: whether the mixed view applies, and which tokens are masked."""

from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..runtime.classifiers import Classifier, Rows
from .settings import ConsistencySettings


def _mask_token(tokenizer: Any) -> int:
    if tokenizer is None:
        raise InputError("token_dropout needs the tokenizer: pass it as `processing_class`")
    candidates = (tokenizer.mask_token_id, tokenizer.unk_token_id, tokenizer.pad_token_id)  # decoders have no mask
    return next(token for token in candidates if token is not None)


def _mask_padded(inputs: Rows, tokenizer: Any, args: ConsistencySettings) -> Rows:
    """For a batch that the user tokenized. Torch's generator is part of a checkpoint, so resuming is exact."""
    mask, ids = _mask_token(tokenizer), inputs["input_ids"]
    is_ordinary = ~torch.isin(ids, ids.new_tensor(tokenizer.all_special_ids))
    is_dropped = is_ordinary & (torch.rand(ids.shape, device=ids.device) < args.token_dropout)
    return {**inputs, "input_ids": ids.masked_fill(is_dropped, mask)}


def augment(rows: Rows, classifier: Classifier, args: Any, step: int) -> Rows:
    """A row's draws come from the seed, the step and its index, so splitting and resuming change nothing."""
    if not args.token_dropout and not args.mixed_probability:
        return rows
    if "index" not in rows:
        return _mask_padded(rows, classifier.tokenizer, args)
    generators = [np.random.default_rng([args.seed, step, index]) for index in rows["index"]]
    unmixed = [rng.random() >= args.mixed_probability > 0 for rng in generators]
    mixed = len(args.views) - 1
    if "features" in rows:
        features = np.array(rows["features"])
        features[unmixed, mixed] = features[unmixed, 0]
        return {**rows, "features": features}

    (before, after), mask = classifier.frame, _mask_token(classifier.tokenizer)
    changed: dict[str, list[Any]] = {"input_ids": [], "lengths": []}
    for ids, lengths, rng, plain in zip(rows["input_ids"], rows["lengths"], generators, unmixed, strict=True):
        views = np.split(ids.copy(), np.cumsum(lengths)[:-1])
        if plain:
            views[mixed] = views[0].copy()
        body = views[0][len(before) : len(views[0]) - len(after)]
        body[rng.random(len(body)) < args.token_dropout] = mask
        changed["input_ids"].append(np.concatenate(views))
        changed["lengths"].append(np.array([len(view) for view in views]))
    return {**rows, **changed}

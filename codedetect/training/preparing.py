"""Turning splits into tokens, or into a frozen encoder's features, once, in a cache that other runs share."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset, concatenate_datasets
from datasets.utils import tqdm

from ..data.cache import cached_dataset, is_whole, write_entry
from ..data.splits import Split
from ..files import cache_dir, code_fingerprint, fingerprint
from ..inference import BatchLimit, Rows, embeddings, rows_per_chunk, weights_fingerprint
from ..locks import take_turn
from ..models import CodeDetectModel, CodeDetectTokenizer
from ..processes import shared

_TOKENS = {"input_ids": pa.list_(pa.int32()), "lengths": pa.list_(pa.int32())}


class Prepared:
    """A split as the model sees it: inputs and labels, and nothing else. Batches are dicts of columns."""

    def __init__(self, inputs: Dataset, labels: np.ndarray, views: Sequence[str], key: str) -> None:
        self.inputs, self.labels, self.views, self.key = inputs.with_format("arrow"), labels, tuple(views), key
        self.weights = np.ones(len(labels), np.float32)  # of each row in the loss, besides its class's

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Rows:
        return self.__getitems__([index])

    def __getitems__(self, indices: Sequence[int]) -> Rows:
        table = self.inputs[list(indices)]
        rows: dict[str, Any] = {name: table[name].to_numpy() for name in table.column_names}
        if "features" in rows:
            rows["features"] = np.stack(rows["features"]).reshape(len(indices), len(self.views), -1)
        return rows | {"labels": self.labels[indices], "weights": self.weights[indices], "index": np.asarray(indices)}


def tokenize(split: Split, tokenizer: CodeDetectTokenizer, views: Sequence[str]) -> Prepared:
    encoding = replace(tokenizer.encoding, views=tuple(views), ensemble=True)
    key = fingerprint(
        split.fingerprint, encoding, tokenizer.backend_tokenizer.to_str(), code_fingerprint("data", "models", "text")
    )
    schema = pa.schema(_TOKENS | ({"style": pa.list_(pa.float32())} if encoding.style else {}))

    def tables() -> Iterator[pa.Table]:
        with tqdm(desc=f"Tokenizing {split.source.name}", total=len(split.rows), unit=" rows") as progress:
            for batch in split.rows.select_columns("code").iter(500):
                yield pa.Table.from_pydict(tokenizer.encode_snippets(batch["code"], views), schema)
                progress.update(len(batch["code"]))

    with PartialState().local_main_process_first():
        inputs = cached_dataset(cache_dir("tokens") / f"{key}.arrow", tables)
    return Prepared(inputs, split.labels, views, key)


def _feature_table(features: np.ndarray) -> pa.Table:
    flat = features.reshape(len(features), -1)
    return pa.table({"features": pa.FixedSizeListArray.from_arrays(flat.ravel(), flat.shape[1])})


def cache_features(tokens: Prepared, model: CodeDetectModel, limit: BatchLimit) -> Prepared:
    """Run a frozen encoder over the rows, shared among the processes. An interrupted pass keeps its finished parts."""
    state = PartialState()
    key = fingerprint(
        tokens.key,
        weights_fingerprint(model.encoder),
        model.config.encoder_config.to_diff_dict(),
        model.config.pooling,
        model.precision,
    )
    size = 8 * rows_per_chunk(model.device)
    parts = [range(start, min(start + size, len(tokens))) for start in range(0, len(tokens), size)]
    paths = [cache_dir("features") / key / f"{part.start}-{part.stop}.arrow" for part in parts]
    with take_turn(cache_dir("features") / key) if state.is_main_process else nullcontext():
        state.wait_for_everyone()
        # Machines have their own caches, and all must agree on what to compute.
        lacking = [number for number, path in enumerate(paths) if state.is_local_main_process and not is_whole(path)]
        missing = sorted(set(gather_object(lacking)))
        for number in tqdm(missing, "Running the frozen encoder", disable=not missing):
            features = shared(lambda mine: embeddings(model, tokens.__getitems__(mine), limit), parts[number])
            if state.is_local_main_process:
                write_entry(paths[number], [_feature_table(features)])
        state.wait_for_everyone()
    columns = concatenate_datasets([Dataset.from_file(str(path)) for path in paths])
    if model.style is not None or model.ngrams is not None:
        columns = concatenate_datasets([columns, tokens.inputs], axis=1)
    return Prepared(columns, tokens.labels, tokens.views, key)

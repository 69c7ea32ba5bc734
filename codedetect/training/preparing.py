"""Turning splits into tokens, or into a frozen encoder's features, once, in a cache that other runs share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset, Features, List, Value, concatenate_datasets
from tqdm.auto import tqdm

from ..data.splits import Split
from ..files import atomic, cache_dir, code_fingerprint, fingerprint
from ..inference import Rows, embeddings, rows_per_chunk, shared, weights_fingerprint
from ..models import CodeDetectModel, CodeDetectTokenizer

_TOKENS = {"input_ids": List(Value("int32")), "lengths": List(Value("int32"))}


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
    cache_dir("tokens").mkdir(parents=True, exist_ok=True)
    with PartialState().local_main_process_first():
        inputs = split.rows.map(
            lambda snippets: tokenizer.encode_snippets(snippets, views),
            input_columns="code",
            batched=True,
            batch_size=500,
            remove_columns=split.rows.column_names,
            features=Features(_TOKENS | ({"style": List(Value("float32"))} if encoding.style else {})),
            new_fingerprint=key,
            cache_file_name=str(cache_dir("tokens") / f"{key}.arrow"),
            desc=f"Tokenizing {split.source.name}",
        )
    return Prepared(inputs, split.labels, views, key)


def _write_features(path: Path, features: np.ndarray) -> None:
    flat = features.reshape(len(features), -1)
    table = pa.table({"features": pa.FixedSizeListArray.from_arrays(flat.ravel(), flat.shape[1])})
    # Given a path, the writer would leave the file open, and Windows cannot rename an open file.
    with atomic(path) as scratch, scratch.open("wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def cache_features(tokens: Prepared, model: CodeDetectModel) -> Prepared:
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
    # Machines have their own caches, and all must agree on what to compute.
    missing = sorted(set(gather_object([number for number, path in enumerate(paths) if not path.exists()])))
    for number in tqdm(missing, "Running the frozen encoder", disable=not (missing and state.is_main_process)):
        features = shared(lambda mine: embeddings(model, tokens.__getitems__(mine)), parts[number])
        if state.is_local_main_process:
            _write_features(paths[number], features)
    state.wait_for_everyone()
    columns = concatenate_datasets([Dataset.from_file(str(path)) for path in paths])
    if model.style is not None or model.ngrams is not None:
        columns = concatenate_datasets([columns, tokens.inputs], axis=1)
    return Prepared(columns, tokens.labels, tokens.views, key)

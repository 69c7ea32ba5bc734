"""Turning a data set of snippets into tokens, or into a frozen encoder's features, once, in a shared cache."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from accelerate import PartialState
from accelerate.utils import gather_object
from datasets import Dataset, concatenate_datasets
from datasets.utils import tqdm

from ..data.cache import cached_dataset, is_whole, write_entry
from ..errors import InputError
from ..models.tokenization import View
from ..runtime.classifiers import Classifier, OwnClassifier, Rows, rows_per_chunk, weights_fingerprint
from ..runtime.processes import map_across_processes
from ..text.views import VIEWS
from ..utils.files import cache_dir, code_fingerprint, fingerprint
from ..utils.locks import take_turn

_TOKENS = {"input_ids": pa.list_(pa.int32()), "lengths": pa.list_(pa.int32())}


class TokenizedDataset:
    """A data set as the model sees it. `__getitems__` returns a whole batch, as columns on the host.

    Args:
        inputs: The model's inputs, from the cache.
        views: How many views each row has.
        key: Names the inputs in the cache.
        columns: Further arrays with a value for each row, such as `labels`.
    """

    def __init__(self, inputs: Dataset, views: int, key: str, columns: dict[str, np.ndarray]) -> None:
        self.inputs, self.views, self.key, self.columns = inputs.with_format("arrow"), views, key, columns

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return {name: column[0] for name, column in self.__getitems__([range(len(self))[index]]).items()}

    def __getitems__(self, indices: Sequence[int]) -> Rows:
        table = self.inputs[list(indices)]
        rows: dict[str, Any] = {name: table[name].to_numpy() for name in table.column_names}
        if "features" in rows:
            rows["features"] = np.stack(rows["features"]).reshape(len(indices), self.views, -1)
        return rows | {name: column[indices] for name, column in self.columns.items()} | {"index": np.asarray(indices)}


def snippets_of(dataset: Dataset) -> Iterator[list[str]]:
    """The `code` column, in batches. A missing snippet is an empty one."""
    for table in dataset.select_columns("code").with_format("arrow").iter(500):
        yield table["code"].cast(pa.large_string()).fill_null("").to_pylist()


def _text_fingerprint(dataset: Dataset, views: Sequence[View]) -> str:
    """A user's view goes by what it returns, so that an edited function never meets its earlier tokens."""
    digest, functions = xxhash.xxh3_64(), [VIEWS["original"], *(view for view in views if not isinstance(view, str))]
    for text in (function(code) for batch in snippets_of(dataset) for code in batch for function in functions):
        if not isinstance(text, str):
            raise InputError(f"a view must return a string, and one returned {type(text).__name__}")
        digest.update(b"%d:%b" % (len(text), text.encode(errors="replace")))
    return digest.hexdigest()


def tokenize(
    dataset: Dataset, classifier: Classifier, views: Sequence[View], columns: dict[str, np.ndarray]
) -> TokenizedDataset:
    if not len(dataset):
        raise InputError("the data set has no rows")
    names = [view if isinstance(view, str) else "own" for view in views]
    code = code_fingerprint("models", "runtime", "text")
    key = fingerprint(_text_fingerprint(dataset, views), names, classifier.text_fingerprint, code)
    schema = pa.schema(_TOKENS | ({"style": pa.list_(pa.float32())} if classifier.encoding.style else {}))

    def tables() -> Iterator[pa.Table]:
        with tqdm(desc="Tokenizing", total=len(dataset), unit=" rows", delay=1) as progress:
            for batch in snippets_of(dataset):
                yield pa.Table.from_pydict(classifier.encode(batch, views), schema)
                progress.update(len(batch))

    with PartialState().local_main_process_first():
        return TokenizedDataset(cached_dataset(cache_dir("tokens") / f"{key}.arrow", tables), len(views), key, columns)


def _feature_table(features: np.ndarray) -> pa.Table:
    flat = features.reshape(len(features), -1)
    return pa.table({"features": pa.FixedSizeListArray.from_arrays(flat.ravel(), flat.shape[1])})


def cache_features(tokens: TokenizedDataset, classifier: OwnClassifier) -> TokenizedDataset:
    """Run a frozen encoder over the rows, shared among the processes. An interrupted pass keeps its finished parts."""
    state, model = PartialState(), classifier.model
    encoder = weights_fingerprint(model.encoder), model.config.encoder_config.to_diff_dict()
    key = fingerprint(tokens.key, *encoder, model.config.pooling, classifier.precision)
    size = 8 * rows_per_chunk(model.device)
    parts = [range(start, min(start + size, len(tokens))) for start in range(0, len(tokens), size)]
    paths = [cache_dir("features") / key / f"{part.start}-{part.stop}.arrow" for part in parts]
    with take_turn(cache_dir("features") / key) if state.is_main_process else nullcontext():
        state.wait_for_everyone()
        # Machines have their own caches, and all must agree on what to compute.
        lacking = [number for number, path in enumerate(paths) if state.is_local_main_process and not is_whole(path)]
        missing = sorted(set(gather_object(lacking)))
        for number in tqdm(missing, "Running the frozen encoder", disable=not missing):
            features = map_across_processes(lambda mine: classifier.features(tokens.__getitems__(mine)), parts[number])
            if state.is_local_main_process:
                write_entry(paths[number], [_feature_table(features)])
        state.wait_for_everyone()
    inputs = concatenate_datasets([Dataset.from_file(str(path)) for path in paths])
    if model.style is not None or model.ngrams is not None:
        inputs = concatenate_datasets([inputs, tokens.inputs], axis=1)
    return TokenizedDataset(inputs, tokens.views, key, tokens.columns)

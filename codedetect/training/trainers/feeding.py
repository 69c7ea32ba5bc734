"""Feeding the stock Trainer's data loaders from a data set of plain snippets."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any, cast

from torch.utils.data import DataLoader
from transformers import DataCollatorWithPadding, default_data_collator

from ...errors import InputError
from ...models.tokenization import View
from ...runtime.classifiers import Classifier, OwnClassifier, Rows, classifier_for
from ..columns import as_dataset, column_names, label_ids, with_label_ids
from ..compatibility import tokenizer_for
from ..statistics import fit_scorers
from ..surprise import fit_surprise
from ..tokenizing import TokenizedDataset, cache_features, tokenize
from .publishing import PublishingTrainer


def _as_it_is(rows: Rows) -> Rows:
    return rows


@contextmanager
def _setting(target: object, **values: Any) -> Iterator[None]:
    before = {name: getattr(target, name) for name in values}
    vars(target).update(values)
    try:
        yield
    finally:
        vars(target).update(before)


def _check_tokens(dataset: Any, classifier: Classifier) -> None:
    """Views are tokenized from the text, so the user's own tokens, which evaluation reads, must be the text's."""
    first = dataset.with_format(None)[:64]
    masks = first.get("attention_mask") or [[1] * len(ids) for ids in first["input_ids"]]
    for ours, theirs, mask in zip(
        classifier.encode(first["code"])["input_ids"], first["input_ids"], masks, strict=True
    ):
        if ours.tolist() != list(compress(theirs, mask)):
            raise InputError(
                "views are made from `code`, and these `input_ids` are not that text's: remove them from the data set, "
                "or set `max_length` to the length that you cut at"
            )


class FeedingTrainer(PublishingTrainer):
    """Tokenizes a `code` column when a data loader is asked for. A tokenized data set goes the stock way."""

    given_tokenizer: Any = None
    _classifier: Classifier | None = None
    _tokenizer_length: int | None = None
    frozen_seconds = 0.0  # that the frozen encoder's pass over the training rows took

    @property
    def classifier(self) -> Classifier:
        if self._classifier is None or self._classifier.model is not self.model:  # `model_init` makes new ones
            args = self.args
            self._classifier = classifier_for(
                self.model, self.processing_class, args.resolved_precision, args.batch_limit
            )
        return self._classifier

    def choose_tokenizer(self, dataset: Any) -> None:
        """A stock model needs a tokenizer only for text. A search may change the length that it cuts at."""
        is_needed = "code" in column_names(dataset) or isinstance(self.classifier, OwnClassifier)
        if is_needed and self._tokenizer_length != self.args.max_length:
            self.processing_class = tokenizer_for(self.model, self.given_tokenizer, self.args)
            self._tokenizer_length, self._classifier = self.args.max_length, None

    @property
    def train_views(self) -> dict[str, View]:
        """The views of each training row, by name."""
        return {"original": "original"}

    def _is_text(self, dataset: Any, views: Sequence[View]) -> bool:
        names = column_names(dataset)
        is_stock = (
            isinstance(self.data_collator, DataCollatorWithPadding) or self.data_collator is default_data_collator
        )
        needs_text = len(views) > 1 or isinstance(self.classifier, OwnClassifier)
        if "code" in names and is_stock and (needs_text or "input_ids" not in names):
            return True
        if len(views) > 1:
            raise InputError("views are made from the text: pass a data set with a `code` column, and no collator")
        if is_stock and names and "input_ids" not in names:
            raise InputError(f"the data set needs a `code` column, or `input_ids`; it has {', '.join(names)}")
        return False

    def prepare_dataset(self, dataset: Any, views: Sequence[View] | None = None, keep_tokens: bool = False) -> Any:
        """Return a `TokenizedDataset` for text, with the views that prediction reads by default, or else `dataset`."""
        self.choose_tokenizer(dataset)
        if not self._is_text(dataset, views or ()):
            return with_label_ids(dataset, self.model.config)
        classifier, dataset = self.classifier, as_dataset(dataset)
        if "input_ids" in dataset.column_names and not isinstance(classifier, OwnClassifier):
            _check_tokens(dataset, classifier)
        labels = label_ids(dataset, self.model.config)
        views = views or classifier.encoding.prediction_views
        tokens = tokenize(dataset, classifier, views, {} if labels is None else {"labels": labels})
        if keep_tokens or not isinstance(classifier, OwnClassifier) or self.model.config.trainable_layers != 0:
            return tokens
        start = time.perf_counter()
        features = cache_features(tokens, classifier)
        self.frozen_seconds = time.perf_counter() - start
        return features

    @property
    def _reads_surprise(self) -> bool:
        return isinstance(self.classifier, OwnClassifier) and self.model.config.reads_surprise

    def prepare_train_dataset(self) -> Any:
        views = list(self.train_views.values())
        needs_no_features = self.args.token_dropout > 0 or self._reads_surprise
        dataset = self.prepare_dataset(self.train_dataset, views, keep_tokens=needs_no_features)
        if isinstance(dataset, TokenizedDataset):
            if "labels" not in dataset.columns:
                raise InputError("the training data needs a `label` column")
            if isinstance(self.classifier, OwnClassifier):
                fit_scorers(self.classifier, dataset)
        if self.args.min_steps:
            epochs = self.args.min_steps / math.ceil(len(dataset) / self.args.step_batch_size)
            self.args.num_train_epochs = (
                math.ceil(epochs) if epochs > self.args.num_train_epochs else self.args.num_train_epochs
            )
        return dataset

    @contextmanager
    def _collating(self, dataset: Any) -> Iterator[None]:
        """A `TokenizedDataset` makes whole batches, which the Trainer must neither collate nor filter."""
        is_ours = isinstance(getattr(dataset, "dataset", dataset), TokenizedDataset)
        with (
            _setting(self, data_collator=_as_it_is if is_ours else self.data_collator),
            _setting(self.args, remove_unused_columns=self.args.remove_unused_columns and not is_ours),
        ):
            yield

    def get_train_dataloader(self) -> DataLoader:
        if self.train_dataset is None:
            raise InputError("training needs a train_dataset")
        dataset = self.prepare_train_dataset()
        if self._reads_surprise and isinstance(rows := getattr(dataset, "dataset", dataset), TokenizedDataset):
            fit_surprise(cast(OwnClassifier, self.classifier), rows)  # here, because it needs the rows' weights
        with self._collating(dataset), _setting(self, train_dataset=dataset):
            return super().get_train_dataloader()

    def get_test_dataloader(self, test_dataset: Any) -> DataLoader:
        dataset = self.prepare_dataset(test_dataset)
        # Grouping by length would return the predictions in another order.
        with self._collating(dataset), _setting(self.args, train_sampling_strategy="sequential"):
            return super().get_test_dataloader(dataset)

    def get_eval_dataloader(self, eval_dataset: Any = None) -> DataLoader:
        if isinstance(eval_dataset, str):
            eval_dataset = self.eval_dataset[eval_dataset]
        if eval_dataset is None and (eval_dataset := self.eval_dataset) is None:
            raise InputError("evaluating needs an eval_dataset")
        return self.get_test_dataloader(eval_dataset)

    def floating_point_ops(self, inputs: Rows) -> int:
        return 0 if "index" in inputs else super().floating_point_ops(inputs)  # that assumes a padded tensor

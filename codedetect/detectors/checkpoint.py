"""The back end for a transformer checkpoint: one of ours, or any stock sequence classifier."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from ..hub.reach import is_local_model
from ..runtime.classifiers import Classifier, classifier_for, probabilities, rows_per_chunk, weights_fingerprint
from ..runtime.devices import choose_device_type
from ..runtime.loading import load_classifier
from ..tasks import CUSTOM, TASKS
from ..text import TEXT_VERSION
from ..text.cleaning import clean
from ..utils.files import fingerprint
from ..utils.parallel import chunks, one_ahead
from .backend import Backend
from .reading import Reading
from .windows import read_in_windows


class CheckpointBackend(Backend):
    def __init__(self, classifier: Classifier, folder: Path | None = None) -> None:
        self.classifier, self.folder = classifier, folder
        config, device = classifier.model.config, classifier.model.device
        self.labels = [config.id2label[index] for index in range(config.num_labels)]
        self.class_prior = getattr(config, "class_prior", None)
        self.device, self.precision, self.is_light = str(device), classifier.precision, classifier.is_light
        self.rows_per_chunk = rows_per_chunk(device, self.is_light)
        self.has_encoder = classifier.encoder is not None
        is_known = any(tuple(self.labels) == task.labels for task in TASKS.values())
        is_unnamed = all(re.fullmatch(r"LABEL_\d+", name) for name in self.labels)
        self.has_own_labels = getattr(config, "task", None) == CUSTOM or not (is_known or is_unnamed)

    @classmethod
    def load(cls, name: str, device: Any, precision: str | None, revision: str | None) -> Self:
        device = choose_device_type() if device is None else device
        name = Path(name).expanduser().as_posix()
        model, tokenizer = load_classifier(name, revision, is_local_model(name, "--model", revision))
        precision = precision or getattr(model.config, "precision", "float32")
        classifier = classifier_for(model.to(device), tokenizer, precision, is_private=True)
        classifier.choose_attention()
        return cls(classifier, Path(name) if Path(name).is_dir() else None)

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self.classifier.model)

    @cached_property
    def preprocessing(self) -> str:
        vocabulary = sorted(self.classifier.tokenizer.get_vocab().items())
        return fingerprint(TEXT_VERSION, self.classifier.encoding, vocabulary)

    def probabilities(self, parts: Iterable[list[str]], mix: np.ndarray | None = None) -> Iterator[np.ndarray]:
        # The device should never wait for the tokenizer. But torch's own threads suffer if they must share a core.
        overlaps = self.device != "cpu" or torch.get_num_threads() == 1
        for rows in (one_ahead if overlaps else map)(self.classifier.encode, parts):
            yield probabilities(self.classifier.view_logits(rows).cpu().numpy() + self.shift_to(mix))

    def read(self, texts: Sequence[str], explain: bool) -> list[Reading]:
        # A checkpoint from before 0.3.0 does not say what it was trained on. One that scans should know a corpus.
        is_unrecorded = self.classifier.encoding.clean is None
        machine = int(self.labels[1].lower() != "human")

        def scores(snippets: list[str]) -> list[float]:
            parts = chunks((clean(code).text if is_unrecorded else code for code in snippets), self.rows_per_chunk, len)
            return [score for part in self.probabilities(parts) for score in part[:, machine].tolist()]

        return read_in_windows(scores, texts, explain)

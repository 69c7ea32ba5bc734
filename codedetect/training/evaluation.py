"""Our metrics as an `evaluate.Metric`, which needs no download."""

from collections.abc import Sequence
from typing import Any

import evaluate
import numpy as np
from datasets import Features, List, Value

from ..metrics import classification_metrics

METRICS = ("loss", "accuracy", "macro_f1", "weighted_f1", "auc")  # what an evaluation reports


class DetectionMetric(evaluate.Metric):
    """`predictions` are each row's class probabilities, and `references` its label."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        super().__init__(keep_in_memory=True)

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(
            description="Accuracy, macro and weighted F1, AUC, per class, per language, and the confusion matrix.",
            citation="",
            features=Features(predictions=List(Value("float64")), references=Value("int64")),
        )

    def _compute(self, predictions: Any, references: Any, languages: Sequence[str] | None = None) -> dict[str, Any]:
        probabilities = np.array(predictions[:])
        return classification_metrics(
            np.array(references[:]), probabilities.argmax(1), self.labels, probabilities, languages
        )

"""Fitting the weight of a language model's surprise, apart from the rest of the model.

Beside the style measures, which nearly settle the training rows, it would be given no weight, although it is the part
that still works on unfamiliar code. So each is fitted alone, and their logits are added.
"""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from ..runtime.classifiers import OwnClassifier
from ..utils.files import fingerprint
from .tokenizing import TokenizedDataset, cache_features

SAMPLE = 1000  # rows are enough for one weight to a class


def fit_surprise(classifier: OwnClassifier, train: TokenizedDataset) -> None:
    """The classes count equally here, because the other parts of the model already hold their prior."""
    layer, labels = classifier.model.head[0], train.columns["labels"]
    if layer.weight.any() or len(np.unique(labels)) < 2:  # one that has been fitted keeps its weights
        return
    chances = train.columns.get("weights", np.ones(len(labels))).astype(float)
    chances /= np.bincount(labels, chances)[labels]
    size = min(SAMPLE, len(labels))
    chosen = np.sort(np.random.default_rng(0).choice(len(labels), size, replace=False, p=chances / chances.sum()))
    rows = TokenizedDataset(
        train.inputs.select(chosen, keep_in_memory=True), 1, fingerprint(train.key, chosen.tolist()), {}
    )
    surprise = cache_features(rows, classifier).__getitems__(range(size))["features"][:, 0]
    fitted = LogisticRegression(class_weight="balanced").fit(surprise, labels[chosen])
    classes = fitted.classes_[-len(fitted.coef_) :]  # of two classes, scikit-learn gives weights only to the second
    with torch.no_grad():
        layer.weight[classes], layer.bias[classes] = (
            torch.tensor(x).to(layer.weight) for x in (fitted.coef_, fitted.intercept_)
        )

"""The Python interface to a trained checkpoint."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError

from .errors import InputError, examples, first_line
from .hub.reach import is_local_model
from .inference import chunks, probabilities, rows_per_chunk, view_logits
from .models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer
from .models.precision import DTYPES

ClassMix = Mapping[str, float]


@dataclass(frozen=True)
class Prediction:
    label: str
    label_id: int
    score: float  # the probability of `label`
    probabilities: dict[str, float]


class Detector:
    def __init__(self, model: CodeDetectModel, tokenizer: CodeDetectTokenizer) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.labels: list[str] = [model.config.id2label[index] for index in range(model.config.num_labels)]

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path,
        device: str | torch.device | None = None,
        precision: str | None = None,
        revision: str | None = None,
    ) -> Self:
        """Load a run's folder or a Hub model. Its code is never run, and its weights must be safetensors.

        `precision` (auto, float32, bf16 or fp16) replaces the checkpoint's own.
        """
        if precision not in (None, "auto", *DTYPES):
            raise InputError(f"precision must be auto or one of {', '.join(DTYPES)}, not {precision!r}")
        name = Path(name).expanduser().as_posix()
        where = {"revision": revision, "local_files_only": is_local_model(name, "--model", revision)}
        try:
            stored, _ = CodeDetectConfig.get_config_dict(name, **where)
            if stored.get("model_type") != CodeDetectConfig.model_type:
                raise ValueError("it is not a codedetect checkpoint")
            model, report = CodeDetectModel.from_pretrained(
                name,
                config=CodeDetectConfig.from_dict(stored | ({"precision": precision} if precision else {})),
                dtype=torch.float32,
                attn_implementation="sdpa",  # a config could otherwise name a kernel to download
                use_safetensors=True,
                output_loading_info=True,
                **where,
            )
            if report["missing_keys"]:
                raise ValueError(f"it lacks weights, such as {examples(report['missing_keys'], 1)}")
            tokenizer = CodeDetectTokenizer.from_pretrained(name, **where)
        except (OSError, ValueError, SafetensorError) as error:
            raise InputError(f"cannot load {name}: {first_line(error)}") from None
        device = device or torch.accelerator.current_accelerator(check_available=True) or "cpu"
        return cls(model.to(device), tokenizer)

    def prior_shift(self, class_mix: ClassMix) -> np.ndarray:
        """What to add to the logits for snippets with this known mix of classes, such as {"human": 0.49}.

        Classes not named share the rest equally.
        """
        if unknown := [name for name in class_mix if name not in self.labels]:
            raise InputError(f"the class mix names {examples(unknown)}, and the model has {', '.join(self.labels)}")
        rest, others = 1 - sum(class_mix.values()), len(self.labels) - len(class_mix)
        if not (min(class_mix.values()) >= 0 and rest > -0.01 and (others or rest < 0.01)):
            raise InputError("the shares of a class mix must be positive and add up to 1")
        target = np.array([class_mix.get(name, rest / max(others, 1)) for name in self.labels])
        prior = np.array(self.model.config.class_prior)
        # A class that training never saw has no evidence to scale up.
        return np.log(np.maximum(target, 1e-30) / np.where(prior > 0, prior, np.inf) + 1e-30)

    def predict_proba(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> np.ndarray:
        """One row per snippet, one column per name in `labels`. `class_mix` is as in `prior_shift`."""
        if isinstance(snippets, str):
            raise TypeError("pass a list of snippets, not one string")
        shift = self.prior_shift(class_mix) if class_mix else 0.0
        parts = [
            probabilities(view_logits(self.model, self.tokenizer.encode_snippets(chunk)) + shift)
            for chunk in chunks(snippets, rows_per_chunk(self.model.device), lambda code: len(str(code)))
        ]
        return np.concatenate(parts) if parts else np.empty((0, len(self.labels)))

    def predict(self, snippets: Iterable[str], class_mix: ClassMix | None = None) -> list[Prediction]:
        rows = self.predict_proba(snippets, class_mix)
        return [
            Prediction(self.labels[best], best, row[best], dict(zip(self.labels, row, strict=True)))
            for best, row in zip(rows.argmax(1).tolist(), rows.tolist(), strict=True)
        ]

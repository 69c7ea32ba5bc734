"""A `Detector` on a checkpoint that training wrote."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors import SafetensorError

from .detector import Detector, refuse_reduced_precision
from .devices import choose_device_type
from .errors import InputError, examples, first_line
from .files import fingerprint
from .hub.reach import is_local_model
from .inference import DEFAULT_LIMIT, BatchLimit, probabilities, rows_per_chunk, view_logits, weights_fingerprint
from .integrity import MODEL_FILES, check_files
from .models import CodeDetectConfig, CodeDetectModel, CodeDetectTokenizer
from .scan.reading import Reading
from .scan.windows import read_in_windows
from .text import TEXT_VERSION
from .text.cleaning import clean


class CheckpointDetector(Detector):
    def __init__(
        self,
        model: CodeDetectModel,
        tokenizer: CodeDetectTokenizer,
        folder: Path | None = None,
        limit: BatchLimit = DEFAULT_LIMIT,
    ) -> None:
        self.model, self.tokenizer, self.folder, self.limit = model, tokenizer, folder, limit
        self.labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
        self.class_prior = model.config.class_prior
        self.rows_per_chunk = rows_per_chunk(model.device)
        self.precision = model.precision
        self.settings = tokenizer.encoding, self.precision

    @classmethod
    def load(cls, name: str, device: Any, precision: str | None, revision: str | None) -> Self:
        device = choose_device_type() if device is None else device
        name = Path(name).expanduser().as_posix()
        where = {"revision": revision, "local_files_only": is_local_model(name, "--model", revision)}
        try:
            stored, _ = CodeDetectConfig.get_config_dict(name, **where)
            if stored.get("model_type") != CodeDetectConfig.model_type:
                raise ValueError("it is not a codedetect checkpoint")
            if Path(name).is_dir():
                check_files(Path(name), MODEL_FILES)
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
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise InputError(f"cannot load {name}: {first_line(error)}") from None
        if model.encoder is None:
            refuse_reduced_precision(precision)
        return cls(model.to(device), tokenizer, Path(name) if Path(name).is_dir() else None)

    @cached_property
    def fingerprint(self) -> str:
        return weights_fingerprint(self.model)

    @cached_property
    def preprocessing(self) -> str:  # type: ignore[override]
        return fingerprint(TEXT_VERSION, self.tokenizer.encoding, sorted(self.tokenizer.get_vocab().items()))

    def _probabilities(self, snippets: list[str], shift: np.ndarray) -> np.ndarray:
        return probabilities(view_logits(self.model, self.tokenizer.encode_snippets(snippets), self.limit) + shift)

    def _read(self, texts: Sequence[str], explain: bool) -> list[Reading]:
        def scores(snippets: list[str]) -> list[float]:
            # A checkpoint from before 0.3.0 does not say what it was trained on. One that scans should know a corpus.
            is_unrecorded = self.tokenizer.encoding.clean is None
            return self.predict_proba(clean(code).text if is_unrecorded else code for code in snippets)[:, 1].tolist()

        return read_in_windows(scores, texts, explain)

"""The tokenizer, which also applies a checkpoint's prefix, views and truncation.

Because they live here, the stock `text-classification` pipeline and a plain `model(**tokenizer(code))` both apply them.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, Self

import numpy as np
from transformers import BatchEncoding, TokenizersBackend

from ..text.cleaning import clean
from ..text.limits import check_snippet
from ..text.prefix import structural_prefix
from ..text.style import measure_style
from ..text.views import VIEWS

# Text further than this many characters per token from either end is never tokenized: it would be cut anyway.
_CHARACTERS_PER_TOKEN = 128

View = str | Callable[[str], str]  # a name in `VIEWS`, or a function from text to text


def as_columns(rows: list[list[list[int]]]) -> dict[str, list[Any]]:
    """Lay each row's sequences of tokens end to end, and note their lengths."""
    return {
        "input_ids": [np.fromiter(chain(*row), dtype=np.int32) for row in rows],
        "lengths": [np.array([len(sequence) for sequence in row], dtype=np.int32) for row in rows],
    }


def _normalised(code: str) -> str:
    check_snippet(code)
    return code.replace("\r\n", "\n").encode(errors="replace").decode()


@dataclass(frozen=True)
class Encoding:
    """How a snippet becomes tokens. It is stored with the tokenizer."""

    max_length: int = 512
    truncation: str = "start"  # start or first_last
    prefix: bool = False
    views: tuple[str, ...] = ("original",)  # then any of delexicalised and mixed
    ensemble: bool = False  # whether prediction reads every view, or the original alone
    mode_token: str | None = None  # UniXcoder's <encoder-only>
    end_token: bool = False  # for a decoder, whose tokenizer closes a sequence with nothing
    windows: int = 1  # up to how many sequences of `max_length` a long snippet fills
    style: tuple[str, ...] = ()  # the names of the style measures
    clean: bool | None = None  # whether licences and credits go first, as in a corpus; unrecorded before 0.3.0

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        values: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in stored.items()}
        return cls(**values)

    @property
    def prediction_views(self) -> tuple[str, ...]:
        return self.views if self.ensemble else ("original",)

    def texts(self, code: str, views: Sequence[View]) -> list[str]:
        prefix = structural_prefix(code) if self.prefix else ""
        texts = [(VIEWS[view] if isinstance(view, str) else view)(code) for view in views]
        reach = self.windows * self.max_length * _CHARACTERS_PER_TOKEN
        return [prefix + (text if len(text) <= 2 * reach else text[:reach] + text[-reach:]) for text in texts]

    def cut(self, ids: list[int], room: int) -> list[list[int]]:
        """Truncate to what the windows hold, and share that evenly among as few as it needs."""
        limit = room * self.windows
        if len(ids) > limit:
            ids = (
                ids[:limit] if self.truncation == "start" else ids[: limit - limit // 2] + ids[len(ids) - limit // 2 :]
            )
        count = max(1, -(-len(ids) // room))
        return [ids[len(ids) * number // count : len(ids) * (number + 1) // count] for number in range(count)]


class CodeDetectTokenizer(TokenizersBackend):
    model_input_names = ["input_ids", "token_type_ids", "attention_mask"]  # noqa: RUF012

    # This class must define no __init__: transformers would then rebuild it from the vocabulary alone on loading,
    # without the backbone's pre-tokenizer.

    @classmethod
    def wrap(cls, tokenizer: TokenizersBackend, encoding: Encoding) -> Self:
        return cls(
            tokenizer_object=tokenizer.backend_tokenizer,
            code_encoding=asdict(encoding),
            auto_map={"AutoTokenizer": [None, "tokenization.CodeDetectTokenizer"]},
            split_special_tokens=True,  # or a literal "<s>" in a snippet would become a control token
            **tokenizer.special_tokens_map,
        )

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.from_dict(self.init_kwargs["code_encoding"])

    @cached_property
    def frame(self) -> tuple[list[int], list[int]]:
        """The special tokens before and after each view."""
        probe = self._backend().encode("x")
        inside = [place for place, special in enumerate(probe.special_tokens_mask) if not special]
        before, after = probe.ids[: inside[0]], probe.ids[inside[-1] + 1 :]
        if self.encoding.end_token and not after:
            after = [self.eos_token_id]
        if self.encoding.mode_token:
            before = [*before, self.convert_tokens_to_ids(self.encoding.mode_token), *after]
        return before, after

    def _backend(self) -> Any:
        self.backend_tokenizer.no_truncation()
        self.backend_tokenizer.no_padding()
        return self.backend_tokenizer

    def encode_snippets(self, snippets: Sequence[str], views: Sequence[View] | None = None) -> dict[str, list[Any]]:
        """Per snippet: its views' or windows' tokens end to end (`input_ids`), their `lengths`, and any `style`."""
        views = views or self.encoding.prediction_views
        before, after = self.frame
        room = self.encoding.max_length - len(before) - len(after)
        snippets = [_normalised(code) for code in snippets]
        if self.encoding.clean:
            snippets = [clean(code).text for code in snippets]
        texts = [text for code in snippets for text in self.encoding.texts(code, views)]
        encoded = iter(self._backend().encode_batch_fast(texts, add_special_tokens=False))
        rows = [
            [
                before + part + after
                for view in islice(encoded, len(views))
                for part in self.encoding.cut(view.ids, room)
            ]
            for _ in snippets
        ]
        columns = as_columns(rows)
        if self.encoding.style:
            columns["style"] = [np.array(measure_style(code, self.encoding.style), np.float32) for code in snippets]
        return columns

    def __call__(
        self, text: str | Sequence[str], padding: Any = False, return_tensors: str | None = None, **_: Any
    ) -> BatchEncoding:
        """One row per snippet, with `token_type_ids` numbering its views. The caller's truncation is ignored."""
        rows = self.encode_snippets([text] if isinstance(text, str) else text)
        encoded = self.pad(
            {
                "input_ids": [ids.tolist() for ids in rows["input_ids"]],
                "token_type_ids": [np.repeat(np.arange(len(row)), row).tolist() for row in rows["lengths"]],
            },
            padding=bool(padding or return_tensors),
            return_attention_mask=True,
            return_tensors=return_tensors,
        )
        if "style" in rows:
            encoded.update(BatchEncoding({"style": np.stack(rows["style"]).tolist()}, tensor_type=return_tensors))
        if isinstance(text, str) and not return_tensors:
            return BatchEncoding({name: values[0] for name, values in encoded.items()})
        return encoded

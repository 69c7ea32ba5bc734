"""Naming a missing or damaged file of a checkpoint, before a library trips over it."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from ..errors import InputError, first_line
from .files import read_json

# All that a tokenizer may consist of. Nothing else in a folder counts as part of its model.
_TOKENIZER_FILES = """tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json
    vocab.json merges.txt vocab.txt spiece.model spm.model tokenizer.model sentencepiece.bpe.model"""


def model_files(folder: Path) -> list[str]:
    """The names of the files that make up the model in a folder, without any Python code."""
    check_files(folder, ["config.json"])
    if read_json(folder / "config.json").get("model_type") == "codedetect":
        return ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    weights = ["model.safetensors"]
    if (index := folder / "model.safetensors.index.json").exists():
        shards = read_json(index, {"weight_map": dict})["weight_map"].values()
        weights = [index.name, *sorted({Path(name).name for name in shards})]
    elif not (folder / weights[0]).exists() and (folder / "pytorch_model.bin").exists():
        weights = ["pytorch_model.bin"]
    return ["config.json", *weights, *(name for name in _TOKENIZER_FILES.split() if (folder / name).is_file())]


def weight_shapes(path: Path) -> dict[str, list[int]]:
    with safe_open(path, "numpy") as file:  # this compares the header with the file's size
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def check_files(folder: Path, names: Iterable[str]) -> None:
    for path in (folder / name for name in names):
        if not path.is_file():
            raise InputError(f"{folder} has no {path.name}")
        try:
            if path.suffix == ".json":
                read_json(path, {})
            elif path.suffix == ".safetensors":
                weight_shapes(path)
            elif path.suffix == ".py":
                if not compile(path.read_bytes(), path.name, "exec").co_names:
                    raise ValueError("it is empty")
            elif path.suffix in (".pt", ".pth"):  # torch saves zip archives
                with zipfile.ZipFile(path) as archive:
                    if archive.testzip():
                        raise ValueError("a checksum does not match")
        except InputError:
            raise
        except (ValueError, SyntaxError, SafetensorError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}") from None

"""Naming a missing or damaged file of a checkpoint, before a library trips over it."""

import zipfile
from collections.abc import Iterable
from pathlib import Path

from safetensors import SafetensorError, safe_open

from .errors import InputError, first_line
from .files import read_json

MODEL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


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
            else:  # torch saves zip archives
                with zipfile.ZipFile(path) as archive:
                    if archive.testzip():
                        raise ValueError("a checksum does not match")
        except InputError:
            raise
        except (ValueError, SyntaxError, SafetensorError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged: {first_line(error)}") from None

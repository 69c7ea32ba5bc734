"""A run's folder: whose it is, and how far it has got."""

from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import read_json, write_json
from ..models.remote_code import code_files
from .checkpoints import MARKER, checkpoint_folders, remove_checkpoint

_WRITTEN = (
    "results.json",
    "submission.csv",
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
)


class RunFolder:
    """`run.json` exists while a run is under way. `results.json` is written last, and marks it finished."""

    def __init__(self, path: str, overwrite: bool) -> None:
        self.path, self.overwrite = Path(path), overwrite
        self.results = self.path / "results.json"
        self.journal = self.path / "run.json"
        self.submission = self.path / "submission.csv"
        if self.path.is_file():
            raise InputError(f"--output_dir {path} is a file")
        if overwrite:
            return
        if self.results.exists():
            raise self._refusal("a finished run")
        if not self.journal.exists() and (found := self._files() + checkpoint_folders(self.path)):
            raise self._refusal(f"a {found[0].name} that training would replace")

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self.path} holds {what}: choose another --output_dir, or pass --overwrite_output_dir")

    def _files(self) -> list[Path]:
        return [self.path / name for name in (*_WRITTEN, *code_files()) if (self.path / name).exists()]

    def begin(self, identity: dict[str, Any]) -> dict[str, Any] | None:
        """Claim the folder for this run. Returns its training summary if only evaluation is left."""
        if self.overwrite:
            for path in (*self._files(), self.journal):
                path.unlink(missing_ok=True)
        saved = read_json(self.journal) if self.journal.exists() else {}
        has_work = saved and (saved["train"] or any((f / MARKER).exists() for f in checkpoint_folders(self.path)))
        # A flag that the saved run did not know came with a later release, of codedetect or of transformers.
        before = identity | {"validation split": None} | saved.get("identity", {})
        if has_work and (changed := [name for name in before if name in identity and before[name] != identity[name]]):
            raise self._refusal(f"an unfinished run with another {', '.join(changed[:4])}")
        for folder in checkpoint_folders(self.path):
            if self.overwrite or not (folder / MARKER).exists():
                remove_checkpoint(folder)
        if not has_work:
            write_json(self.journal, {"identity": identity, "train": None})
        return saved.get("train")

    def mark_trained(self, summary: dict[str, Any]) -> None:
        write_json(self.journal, read_json(self.journal) | {"train": summary})

    def finish(self, results: dict[str, Any], keep_checkpoints: bool) -> None:
        write_json(self.results, results)
        self.journal.unlink(missing_ok=True)
        for folder in [] if keep_checkpoints else checkpoint_folders(self.path):
            remove_checkpoint(folder)

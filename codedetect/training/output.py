"""Claiming an output directory for one run, recording its progress, and replacing an earlier run safely."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..models.saving import code_files
from ..runs.method import MASKED
from ..runs.out_of_fold import OUT_OF_FOLD
from ..runs.stored import RESULTS, SUMMARY, member_folders
from ..utils.files import fingerprint, read_json, real_path, write_json
from .checkpoints import MARKER, checkpoint_folders, is_timed, remove_checkpoint

JOURNAL, SUBMISSION = "run.json", "submission.csv"
_LAST = ("config.json", RESULTS)  # without these, a folder that is half moved is not taken for a model or a run
_WRITTEN = (*_LAST[::-1], SUBMISSION, OUT_OF_FOLD, "model.safetensors", "tokenizer.json", "tokenizer_config.json")
_READY = "replacement-ready"


def _move_into(source: Path, target: Path) -> None:
    for path in sorted(source.iterdir(), key=lambda path: _LAST.index(path.name) if path.name in _LAST else -1):
        if path.is_dir() and (target / path.name).is_dir():
            _move_into(path, target / path.name)
        else:
            path.replace(target / path.name)
    source.rmdir()


class RunFolder:
    """The directory `path`, and the one in which the run does its `work`. The caller holds the lock on `path`.

    The two are the same unless the run replaces another. It then works in `path/replacement-<key of its settings>`,
    and the old run goes only when the new one is whole. `run.json` exists while a run is under way. `results.json` is
    written last, and marks it finished.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        self.path = self.work = path
        self.overwrite = overwrite

    def _refusal(self, what: str) -> InputError:
        return InputError(f"{self.path} holds {what}: choose another --output_dir, or pass --overwrite_output_dir")

    def _run_files(self) -> list[Path]:
        names = [*_WRITTEN, *code_files()]
        with suppress(InputError, OSError):  # an earlier release saved other Python files
            names += [
                Path(name).name for name in read_json(self.path / "config.json", {"code_files": list})["code_files"]
            ]
        return [self.path / name for name in dict.fromkeys(names) if (self.path / name).exists()]

    def _journal(self, folder: Path) -> dict[str, Any] | None:
        if not (folder / JOURNAL).exists():
            return None
        try:
            return read_json(folder / JOURNAL, {"identity": dict, "train": dict | None})
        except InputError as error:
            if self.overwrite:
                return None
            raise InputError(f"{error}. Pass --overwrite_output_dir to start again") from None

    def check(self) -> None:
        """Complete a replacement that was cut off, and refuse what can be refused without knowing the data."""
        if (self.path / SUMMARY).exists() and member_folders(self.path):
            raise InputError(f"{self.path} holds the runs of --seeds or --fold all: choose another --output_dir")
        self._replace_old_run()
        if self.overwrite:
            return
        if (self.path / RESULTS).exists():
            raise self._refusal("a finished run")
        if not self._journal(self.path) and (found := self._run_files() + checkpoint_folders(self.path)):
            raise self._refusal(f"a {found[0].name} that training would replace")

    def choose_work_folder(self, identity: dict[str, Any]) -> Path:
        saved = self._journal(self.path)
        is_own = not (self.path / RESULTS).exists() and (saved or not self._run_files() + checkpoint_folders(self.path))
        if saved and (saved["train"] or any((folder / MARKER).exists() for folder in checkpoint_folders(self.path))):
            # A flag that the saved run did not know came with a later release, of codedetect or of transformers.
            before = identity | {"validation split": None} | saved["identity"]
            if changed := [name for name in identity if before[name] not in (identity[name], MASKED)]:
                if not self.overwrite:
                    listed = ", ".join(f"{name} ({before[name]}, not {identity[name]})" for name in changed[:4])
                    raise InputError(
                        f"{self.path} holds an unfinished run with another {listed}: pass its settings to resume it, "
                        "choose another --output_dir, or pass --overwrite_output_dir"
                    )
                is_own = False
        return self.path if is_own else self.path / f"replacement-{fingerprint(identity)[:8]}"

    def begin(self, identity: dict[str, Any], origin: Path | None) -> dict[str, Any]:
        """Record the run, and return what an earlier attempt recorded. `origin` is a checkpoint that the user named."""
        saved = self._journal(self.work) or {}
        for folder in checkpoint_folders(self.work):
            if not (folder / MARKER).exists():
                remove_checkpoint(folder)
        start = str(real_path(origin)) if origin else saved.get("origin")
        summary = saved.get("train") if start == saved.get("origin") else None
        write_json(self.work / JOURNAL, {"identity": identity, "train": summary, "origin": start})
        return saved | {"train": summary}

    def mark_trained(self, summary: dict[str, Any]) -> None:
        write_json(self.work / JOURNAL, read_json(self.work / JOURNAL) | {"train": summary})

    def finish(self, results: dict[str, Any], keep_checkpoints: bool) -> None:
        """Timed checkpoints go now. So do all others unless `keep_checkpoints`, except one that the user named."""
        origin = read_json(self.work / JOURNAL).get("origin")
        for folder in checkpoint_folders(self.work):
            if (is_timed(folder) or not keep_checkpoints) and str(real_path(folder)) != origin:
                remove_checkpoint(folder)
        write_json(self.work / RESULTS, results)
        self._replace_old_run()
        (self.path / JOURNAL).unlink(missing_ok=True)

    def _replace_old_run(self) -> None:
        """Move a finished replacement up. If this is cut off at any point, calling it again completes it."""
        ready = self.path / _READY
        finished = next((results.parent for results in self.path.glob(f"replacement-*/{RESULTS}")), None)
        if finished and not ready.exists():
            origin = read_json(finished / JOURNAL).get("origin")
            for path in self._run_files():
                path.unlink()
            for folder in checkpoint_folders(self.path):
                if str(real_path(folder)) != origin:
                    remove_checkpoint(folder)
            finished.replace(ready)
        if ready.exists():
            for journal in (ready / JOURNAL, self.path / JOURNAL):
                journal.unlink(missing_ok=True)
            _move_into(ready, self.path)
            for journal in list(self.path.glob(f"replacement-*/{JOURNAL}")):  # attempts that were given up
                shutil.rmtree(journal.parent)

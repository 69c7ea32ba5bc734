"""A whole run as users make it, the same run resumed from a checkpoint, and a look at the submission."""

import csv
import io
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pyarrow.parquet as pq
import torch
from safetensors.torch import load_file

from ..detectors.detector import Detector
from ..training.parsing import parse_run
from ..training.run import train

STEPS_PER_EPOCH = 3
_RESUME_AT = 4  # within the second epoch, where the order of the rows must be restored too
RESUME_TOLERANCE = 0.1  # a GPU adds up gradients in no fixed order, so two runs never agree exactly


def _weights(folder: Path) -> torch.Tensor:
    return torch.cat([tensor.flatten() for tensor in load_file(folder / "model.safetensors").values()])


def run_and_resume(flags: list[str], whole: Path, resumed: Path) -> float:
    """Return how far apart the two runs end, as a share of how far the weights moved after the checkpoint."""
    checkpoint = whole / f"checkpoint-{_RESUME_AT}"
    flags = [*flags, "--num_train_epochs", "2"]
    for folder, more in (whole, ["--save_steps", str(_RESUME_AT)]), (resumed, ["--resume_from_checkpoint", checkpoint]):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            run = parse_run([*flags, "--output_dir", str(folder), *map(str, more)])
            train(run)
        run.training.distributed_state.wait_for_everyone()
    end = _weights(whole)
    return float((_weights(resumed) - end).norm() / (end - _weights(checkpoint)).norm())


def is_valid_submission(run_folder: Path, test_file: Path, device: torch.device) -> bool:
    """Whether it has every ID once and in order, each with the label that the saved model gives in float32."""
    rows = pq.read_table(test_file).to_pydict()
    with (run_folder / "submission.csv").open(encoding="utf-8", newline="") as file:
        header, *written = csv.reader(file)
    if header != ["ID", "label"] or [name for name, _ in written] != list(map(str, rows["ID"])):
        return False
    expected = Detector.from_pretrained(run_folder, device, "float32").predict_proba(rows["code"])
    # Rounding may tip a row that is nearly even.
    return all(chances[int(label)] > 0.48 for (_, label), chances in zip(written, expected, strict=True))

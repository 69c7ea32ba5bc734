"""Streaming a file of snippets through a detector into a submission."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path

from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from tqdm.auto import tqdm

from .data.submission import SubmissionWriter
from .detector import ClassMix, Detector
from .files import code_fingerprint, fingerprint
from .inference import shared
from .parallel import chunks


def write_submission(
    detector: Detector,
    records: Iterable[Mapping[str, str]],
    total: int,
    input_fingerprint: str,
    header: Sequence[str],
    output: Path,
    with_probabilities: bool = False,
    class_mix: ClassMix | None = None,
) -> None:
    """Every process calls this with the same records. The main one writes."""
    state = PartialState()
    writer = None
    if state.is_main_process:
        job = fingerprint(
            input_fingerprint,
            detector.prior_shift(class_mix).tolist() if class_mix else None,
            detector.fingerprint,
            detector.settings,
            code_fingerprint("data", "models", "scan", "text"),
        )
        writer = SubmissionWriter(output, job, header, detector.labels if with_probabilities else ())
    [done] = broadcast_object_list([writer.rows_done if writer else None])
    size = detector.rows_per_chunk * state.num_processes
    title = f"Predicting (continued from row {done:,})" if done else "Predicting"
    with tqdm(desc=title, total=total, initial=done, unit="row", disable=not writer, mininterval=1) as progress:
        for chunk in chunks(islice(records, done, None), size, lambda record: len(record["code"])):
            predicted = shared(
                lambda mine: detector.predict_proba(mine, class_mix), [record["code"] for record in chunk]
            )
            if writer:
                writer.write([record["id"] for record in chunk], predicted)
            progress.update(len(chunk))
    if writer:
        writer.finish()
    state.wait_for_everyone()

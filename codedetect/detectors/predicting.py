"""Streaming a file of snippets through a detector into a submission."""

import argparse
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from tqdm.auto import tqdm

from ..data.ids import check_ids
from ..data.submission import SubmissionWriter, submission_header
from ..data.tables import Table
from ..runtime.devices import announce, choose_device_type
from ..runtime.processes import join_shares, on_first_process, own_share
from ..runtime.tuning import tune_process
from ..utils.files import code_fingerprint, file_fingerprint, fingerprint
from ..utils.locks import claim_file
from ..utils.parallel import chunks
from .detector import ClassMix, Detector
from .linear.backend import LinearBackend


def announce_detector(detector: Detector, processes: int = 1) -> None:
    backend = detector.backend
    announce(backend.device, backend.precision, processes, f"up to {backend.rows_per_chunk} rows")


def write_submission(
    detector: Detector,
    records: Iterable[Mapping[str, str]],
    total: int,
    input_fingerprint: str,
    header: Sequence[str],
    output: Path,
    with_probabilities: bool = False,
    class_mix: ClassMix | None = None,
    quiet: bool = False,
) -> None:
    """Every process calls this with the same records. The main one writes."""
    state, backend = PartialState(), detector.backend
    writer, mix = None, detector.class_shares(class_mix)
    if state.is_main_process:
        job = fingerprint(
            input_fingerprint,
            None if mix is None else mix.tolist(),
            backend.fingerprint,
            backend.preprocessing,
            backend.precision,
            code_fingerprint("data", "detectors", "models", "runtime", "text"),
        )
        names = detector.labels if backend.has_own_labels else ()
        writer = SubmissionWriter(output, job, header, detector.labels if with_probabilities else (), names)
    [done] = broadcast_object_list([writer.rows_done if writer else None])
    size = backend.rows_per_chunk * state.num_processes
    read: deque[list[Mapping[str, str]]] = deque()  # the back end may read ahead

    def shares() -> Iterator[list[str]]:
        for chunk in chunks(islice(records, done, None), size, lambda record: len(record["code"])):
            read.append(chunk)
            yield own_share([record["code"] for record in chunk])

    title = f"Predicting (continued from row {done:,})" if done else "Predicting"
    with tqdm(
        desc=title, total=total, initial=done, unit="row", disable=quiet or not writer, mininterval=1
    ) as progress:
        for share in backend.probabilities(shares(), mix):
            chunk = read.popleft()
            predicted = join_shares(share, len(chunk))
            if writer:
                writer.write([record["id"] for record in chunk], predicted)
            progress.update(len(chunk))
    if writer:
        writer.finish()
    state.wait_for_everyone()


@contextmanager
def prediction_job(table: Table, args: argparse.Namespace, *outputs: Path) -> Iterator[tuple[Detector, int]]:
    """Start the processes, lock the outputs, check the rows, and yield the models of `--model` and the rows' number."""
    # Unless they are told that there is no GPU, CPU processes do not join up.
    state = PartialState(cpu=all(map(LinearBackend.find, args.model)) or choose_device_type() == "cpu")
    tune_process()
    with ExitStack() as locks:
        on_first_process(lambda: [locks.enter_context(claim_file(output)) for output in outputs])
        # This reads every row, so that a bad one stops the job now, and not hours into it.
        total = on_first_process(lambda: check_ids(lambda: (r["id"] for r in table.records("id", "code")), table.path))
        detector = Detector.from_pretrained(args.model, state.device, args.precision, args.revision)
        if detector.backend.is_light and state.device.type == "cpu":
            torch.set_num_threads(1)  # the tokenizer makes better use of the other cores
        if state.is_main_process:
            announce_detector(detector, state.num_processes)
        yield detector, total


def predict_table(
    detector: Detector,
    table: Table,
    total: int,
    output: Path,
    header: str | None = None,
    with_probabilities: bool = True,
    class_mix: ClassMix | None = None,
) -> None:
    job, records = fingerprint(file_fingerprint(table.path), table.columns), table.records("id", "code")
    names = submission_header(table.id_header, header)
    write_submission(detector, records, total, job, names, output, with_probabilities, class_mix)


def predict_file(table: Table, args: argparse.Namespace) -> None:
    """`codedetect predict`."""
    with prediction_job(table, args, args.output) as (detector, total):
        predict_table(detector, table, total, args.output, args.submission_header, args.probabilities, args.class_mix)
    if PartialState().is_main_process:
        print(f"Wrote {total:,} predictions to {args.output}")
        if "id" not in table.columns:
            print("The input has no ID column, so the IDs count from 0. If it has one, name it with --id_column.")

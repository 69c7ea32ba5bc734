"""Peak memory and the time of training steps, on any device and operating system."""

import ctypes
import math
import platform
import threading
import time
from contextlib import AbstractContextManager
from typing import Any, Self

import psutil
import torch
from accelerate.utils import gather_object, release_memory
from transformers import PrinterCallback, TrainerCallback


def wait_for(device: torch.device) -> float:
    """Return the time at which the device has finished all its queued work."""
    torch.zeros((), device=device).item()
    return time.perf_counter()


class PeakMemory(AbstractContextManager["PeakMemory"]):
    """Measures the `gigabytes` that a block needs at most.

    On CUDA that is torch's own count. Elsewhere it is sampled: what the process holds, without the pages of files
    that the system may drop.
    """

    def __init__(self, device: torch.device) -> None:
        self.device, self.gigabytes = device, 0.0
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def _read(self) -> None:
        if self.device.type == "cuda":
            held = torch.cuda.max_memory_allocated(self.device)
        elif self.device.type == "mps":
            held = torch.mps.driver_allocated_memory()
        else:
            memory = psutil.Process().memory_info()
            held = memory.rss - getattr(memory, "shared", 0)
        self.gigabytes = max(self.gigabytes, held / 1e9)

    def _watch(self) -> None:
        while self.device.type != "cuda" and not self._done.wait(0.05):
            self._read()

    def __enter__(self) -> Self:
        release_memory()
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)  # or memory that earlier work has freed would count
        if self.device.type == "cuda":
            torch.cuda.reset_peak_memory_stats(self.device)
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._watcher.join()
        self._read()


class _Stopwatch(TrainerCallback):
    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.started = wait_for(args.device)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.seconds = wait_for(args.device) - self.started


def seconds_to_train(trainer: Any) -> float:
    """The time of the steps alone. All processes get the same figure, so that they make the same choices."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(watch := _Stopwatch())
    if not math.isfinite(trainer.train().training_loss):
        raise FloatingPointError("the training loss is not finite: try --precision float32")
    return max(gather_object([watch.seconds]))

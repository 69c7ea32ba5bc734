"""Process-wide settings for our own commands. The library never applies them to a caller's process."""

import atexit
import ctypes
import gc
import os
import platform
from contextlib import suppress
from functools import cache

import psutil
import torch
from transformers.utils import logging

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _accelerate_chose_one_thread() -> bool:
    """`accelerate launch` sets OMP_NUM_THREADS=1 when the user has said nothing, which idles all cores but one."""
    with suppress(psutil.Error):
        parent = psutil.Process(os.getppid())
        command = " ".join(parent.cmdline()).replace("-", "_")
        asked = "OMP_NUM_THREADS" in parent.environ() or "num_cpu_threads" in command
        return os.environ.get("OMP_NUM_THREADS") == "1" and "accelerate" in command and not asked
    return False


@cache
def _freeze_imports() -> None:
    """Accelerate collects garbage before each training, and would walk all the libraries' objects every time."""
    gc.freeze()
    atexit.register(gc.unfreeze)  # or Triton would report its objects as leaked


def tune_process() -> None:
    _freeze_imports()
    logging.disable_progress_bar()
    torch.backends.cuda.enable_cudnn_sdp(False)  # it builds a plan for each new shape, and ours seldom repeat
    if _accelerate_chose_one_thread():
        cores = min(psutil.cpu_count(logical=False) or 1, os.process_cpu_count() or 1)
        torch.set_num_threads(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    if platform.libc_ver()[0] == "glibc" and not torch.cuda.is_available():
        # Keep freed tensors' memory. Handing it back means faulting every page in again at the next step.
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 1 << 30)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)

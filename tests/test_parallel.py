import os
import signal
import subprocess
import sys
import threading

import pytest

from codedetect.utils.parallel import one_ahead, ordered_map

SCRIPT = """
import time
from codedetect.cli import run_command
from codedetect.utils.parallel import ordered_map
run_command(lambda: [print(flush=True) for _ in ordered_map(time.sleep, [0, 0, 90, 90], 2)])
"""


def test_results_keep_their_order_and_jobs_are_taken_only_as_needed():
    jobs = iter(range(-1000, 0))
    results = ordered_map(abs, jobs, 2)
    assert [next(results) for _ in range(3)] == [1000, 999, 998]
    assert len(list(jobs)) > 980


@pytest.mark.parametrize("stop", [lambda pid: os.killpg(pid, signal.SIGINT), lambda pid: os.kill(pid, signal.SIGKILL)])
def test_no_worker_outlives_an_interrupted_or_killed_command(stop):
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-c", "import signal; signal.signal(2, signal.default_int_handler)" + SCRIPT],
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == b"\n"  # the workers are running
        stop(process.pid)
        process.communicate(timeout=60)  # returns once no process holds the pipes
    assert process.returncode


def test_the_next_job_runs_while_the_last_result_is_used():
    started = [threading.Event() for _ in range(4)]
    results = one_ahead(lambda number: started[number].set() or number, range(4))
    assert next(results) == 0 and started[1].wait(30) and not started[2].is_set()
    assert list(results) == [1, 2, 3]

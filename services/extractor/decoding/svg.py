"""Renders SVG in worker processes, because a render can be endless and only a process can be stopped."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from intarsia.common.boxes import Box
from intarsia.errors import IntarsiaError, InvalidArgumentError
from intarsia.extractor.decoding.file_formats import undecodable

Worker = subprocess.Popen[bytes]

_idle: list[Worker] = []  # As many as have rendered at once.


def render(data: bytes, box: Box, side: int, seconds: float) -> tuple[NDArray[np.uint8], int, int]:
    """The RGBA samples of `box`, and the drawing's nominal width and height."""
    worker = _take_worker()
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((data, box, side, seconds), worker.stdin)
        worker.stdin.flush()
        reply = pickle.load(worker.stdout)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        status = worker.wait()
        _stop(worker)
        raise _cause_of_death(status, seconds) from None
    except BaseException:
        _stop(worker)
        raise
    _idle.append(worker)
    if isinstance(reply, str):
        raise undecodable(reply)
    pixels, columns, width, height = reply
    return np.frombuffer(pixels, np.uint8).reshape(-1, columns, 4), width, height


def _take_worker() -> Worker:
    with suppress(IndexError):
        while (worker := _idle.pop()).poll() is not None:
            _stop(worker)
        return worker
    # Not multiprocessing, which would run the user's main script again.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.svg_worker"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "RAYON_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the parent.
    )


def _cause_of_death(status: int, seconds: float) -> IntarsiaError:
    if status == 1:  # Python itself failed, which is no fault of the file.
        return IntarsiaError(f"the SVG renderer failed; `python -m {__package__}.svg_worker` shows why")
    need = f"more than {seconds:g} seconds" if status == -signal.SIGALRM else "too much memory"
    return InvalidArgumentError(f"the SVG file is too complex: drawing it takes {need}", "IMAGE_TOO_LARGE")


def _stop(worker: Worker) -> None:
    with suppress(BrokenPipeError), worker:  # Leaving closes its pipes and waits.
        worker.kill()


@atexit.register
def _stop_idle() -> None:
    while _idle:
        _stop(_idle.pop())

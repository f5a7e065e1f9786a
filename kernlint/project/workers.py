"""Spreading files over the cores, when there is enough work to make that faster.

A second process costs CPU time: it copies the pages that it touches, and reads each header again. So work
starts here, which loads the modules and the common headers, and shows how fast the files go. Processes are
forked only if enough is left to keep each busy for a while. They inherit all that was loaded.
"""

from __future__ import annotations

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")

SAMPLE_SECONDS = 0.3  # of work after the first file, which also pays for the imports
SECONDS_PER_WORKER = 3.0
FIXED_BYTES = 4096  # what any file costs, in bytes of source
MOST_WORKERS = 8  # each may hold a large program


def spread(work: Callable[[str], T], files: list[str], jobs: int) -> Iterator[T]:
    """`work` for each file, in any order. `jobs` is the number of processes; 0 chooses it."""
    waiting = deque(files)
    yield work(waiting.popleft())
    sizes = {file: _size(file) for file in waiting}
    start, done, left = time.process_time(), 0, sum(sizes.values())
    while waiting:
        spent = time.process_time() - start
        seconds_left = spent / done * left if spent > SAMPLE_SECONDS and done else 0
        count = min(len(waiting), jobs or min(cores(), MOST_WORKERS, int(seconds_left / SECONDS_PER_WORKER)))
        if count > 1 and hasattr(os, "fork"):
            yield from _in_workers(work, waiting, count)
            jobs = 1  # for whatever a lost worker left
        else:
            file = waiting.popleft()
            yield work(file)
            done, left = done + sizes[file], left - sizes[file]


def _size(file: str) -> int:
    try:
        return FIXED_BYTES + os.path.getsize(file)
    except (OSError, ValueError):
        return FIXED_BYTES


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_workers(work: Callable[[str], T], waiting: deque[str], count: int) -> Iterator[T]:
    """A file whose worker fails stays in `waiting`, so the caller runs it again and sees the failure."""
    from multiprocessing.connection import Pipe, wait

    workers: dict[Connection, int] = {}
    busy: dict[Connection, str] = {}
    try:
        with suppress(OSError):  # no more processes: do with those we have
            while len(workers) < count:
                ours, theirs = Pipe()
                if not (pid := os.fork()):
                    _serve(work, theirs, [ours, *workers])
                theirs.close()
                workers[ours] = pid
        idle, failed = list(workers), []
        while busy or (idle and waiting):
            while idle and waiting:
                worker = idle.pop()
                busy[worker] = waiting.popleft()
                with suppress(OSError):  # receiving will fail too
                    worker.send(busy[worker])
            ready = wait(list(busy))
            for worker in [each for each in busy if each in ready]:
                file = busy.pop(worker)
                try:
                    result = worker.recv()
                except (EOFError, OSError):
                    failed.append(file)
                else:
                    idle.append(worker)
                    yield result
        waiting += failed
    finally:
        for worker, pid in workers.items():
            worker.close()
            if worker in busy:
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def _serve(work: Callable[[str], object], parent: Connection, inherited: list[Connection]) -> None:
    """Runs in the child until the parent hangs up, and never returns."""
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for connection in inherited:
            connection.close()
        while True:
            parent.send(work(parent.recv()))
    finally:
        os._exit(0)

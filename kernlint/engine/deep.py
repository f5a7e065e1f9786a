"""Run the analysis with a large stack, a high recursion limit, and no cyclic collector.

The stages recurse over the source's nesting, and a long `else if` chain nests once per arm. Python 3.10
spends C stack on every call, and only a new thread can be given more, so the work runs in one.

The collector would walk the growing trees again and again, and find nothing. But the IR has cycles, so
what earlier work left behind is collected before the next starts, once there is enough of it.
"""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

RECURSION_LIMIT = 150_000
STACK_BYTES = 255 << 20  # address space only; the most that Windows takes
GARBAGE_OBJECTS = 1_500_000  # about 250 MB; collecting them takes a fifth as long as making them
THREAD_NAME = "kernlint-analysis"
_FRAME_SLOTS = 1 << 17

_one_at_a_time = threading.Lock()  # the limit and the collector belong to the whole process


def run_deep(work: Callable[[], T]) -> T:
    """Return or raise what `work` does, and leave the interpreter as it was."""
    if threading.current_thread().name == THREAD_NAME:
        return work()
    results: list[T] = []
    errors: list[BaseException] = []
    done = threading.Event()

    def run() -> None:
        try:
            results.append(_call_in_large_frame(work))
        except BaseException as error:
            errors.append(error)
        finally:
            done.set()

    with _one_at_a_time, _roomy_interpreter():
        thread = threading.Thread(target=run, name=THREAD_NAME, daemon=True)
        try:
            thread.start()
            done.wait()
        except BaseException:
            _interrupt(thread, done)
            raise
        thread.join()
    if errors:
        raise errors.pop()
    return results.pop()


def _call_in_large_frame(work: Callable[[], T]) -> T:
    """Spare the system calls with which CPython 3.11 and later grow their stack of frames.

    They map and unmap a 16 KiB chunk each time that the recursion crosses the end of one. A frame of just
    over 1 MiB gets a chunk of 2 MiB, and the frames below it share the rest.
    """
    return work()


_call_in_large_frame.__code__ = _call_in_large_frame.__code__.replace(co_stacksize=_FRAME_SLOTS)


@contextmanager
def _roomy_interpreter() -> Iterator[None]:
    collecting, limit, stack = gc.isenabled(), sys.getrecursionlimit(), threading.stack_size(STACK_BYTES)
    gc.disable()
    _collect_leftovers()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        threading.stack_size(stack)
        if collecting:
            gc.enable()


def _collect_leftovers() -> None:
    """Mostly only the young objects, so that the cached headers are not walked each time."""
    young, since_full, _ = gc.get_count()
    if young > GARBAGE_OBJECTS:
        gc.collect(2 if since_full >= 8 else 0)


def _interrupt(thread: threading.Thread, done: threading.Event) -> None:
    """Pass Ctrl-C on, which only the main thread receives, and wait for the work to unwind."""
    import ctypes

    while thread.ident is not None and thread.is_alive() and not done.is_set():
        raise_in_thread = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in_thread(ctypes.c_ulong(thread.ident), ctypes.py_object(KeyboardInterrupt))
        done.wait(1)

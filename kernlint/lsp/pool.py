"""The language server's worker processes.

Processes, unlike threads, can be stopped in the middle of a slow kernel, and do not share an interpreter.
One is enough as a rule. Another starts only when a file has waited for a while.
"""

from __future__ import annotations

import asyncio
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from kernlint.config.project import Overrides
from kernlint.lsp.session import Linted, failed
from kernlint.lsp.worker import CANCEL, BuildErrors, Done, Job, Kept

MOST_WORKERS, MOST_IDLE = 8, 2
WAIT_SECONDS = 0.3  # for a busy worker, before another starts
STOP_SECONDS = 0.3  # for a cancelled worker, before it is killed
SPARE_KERNELS = 256  # results that are kept although the last text had no use for them, as for an undo

# `-m` or a plain `-c` would import modules from the current folder, which is the user's project.
_START = "import sys; sys.path[:] = sys.argv[1:]; from kernlint.lsp.worker import serve; serve()"


class _Worker:
    def __init__(self, overrides: Overrides) -> None:
        self.paths: set[str] = set()  # those that it has parsed
        self.is_busy = False
        self._replies: asyncio.Queue[Kept | BuildErrors | Done | None] = asyncio.Queue()
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        threading.Thread(target=self._listen, args=(asyncio.get_running_loop(),), daemon=True).start()
        self.send(overrides)

    def _listen(self, loop: asyncio.AbstractEventLoop) -> None:
        assert self._process.stdout
        with suppress(RuntimeError):  # the loop has closed
            with suppress(EOFError, OSError, pickle.UnpicklingError), self._process:
                while True:
                    loop.call_soon_threadsafe(self._replies.put_nowait, pickle.load(self._process.stdout))
            loop.call_soon_threadsafe(self._replies.put_nowait, None)

    def send(self, message: object) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # the listener reports that it has ended
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    async def finish(self, kept: dict[str, str], on_build_errors: Callable[[Linted], None]) -> Done | None:
        """`None` if the process ends first."""
        while reply := await self._replies.get():
            if isinstance(reply, Kept):
                kept[reply.key] = reply.entry
            elif isinstance(reply, BuildErrors):
                on_build_errors(reply.linted)
            else:
                self.is_busy = False
                return reply
        return None

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None

    def kill(self) -> None:
        self._process.kill()


class Pool:
    def __init__(self, overrides: Overrides) -> None:
        self._overrides = overrides
        self._workers: set[_Worker] = set()
        self._idle: list[_Worker] = []
        self._released = asyncio.Event()
        self._turn = asyncio.Lock()

    async def lint(self, job: Job, on_build_errors: Callable[[Linted], None]) -> Linted:
        """Updates `job.kept`, even if it is cancelled."""
        try:
            worker = await self._acquire(job.path)
        except OSError as error:
            return failed(job.path, job.texts, f"no process could be started: {error.strerror}")
        worker.is_busy = True
        worker.paths.add(job.path)
        try:
            worker.send(job)
            done = await worker.finish(job.kept, on_build_errors)
        except asyncio.CancelledError:
            worker.send(CANCEL)
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(worker.finish(job.kept, lambda _: None), STOP_SECONDS)
            raise
        finally:
            self._release(worker)
        if done is None or done.linted is None:
            return failed(job.path, job.texts, "the process that checked this file ended early")
        used = set(done.used)
        for key in [key for key in job.kept if key not in used][:-SPARE_KERNELS]:
            del job.kept[key]
        return done.linted

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()

    async def _acquire(self, path: str) -> _Worker:
        for worker in [each for each in self._idle if not each.is_alive]:
            self._idle.remove(worker)
            self._workers.remove(worker)
        async with self._turn:
            while self._workers and not self._idle:
                self._released.clear()
                try:
                    await asyncio.wait_for(self._released.wait(), WAIT_SECONDS)
                except asyncio.TimeoutError:
                    if len(self._workers) < MOST_WORKERS:
                        break
            if self._idle:
                worker = max(reversed(self._idle), key=lambda each: path in each.paths)
                self._idle.remove(worker)
            else:
                worker = _Worker(self._overrides)
                self._workers.add(worker)
            return worker

    def _release(self, worker: _Worker) -> None:
        if worker.is_busy or len(self._idle) == MOST_IDLE:
            worker.kill()
            self._workers.remove(worker)
        else:
            self._idle.append(worker)
        self._released.set()

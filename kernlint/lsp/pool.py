"""The language server's worker processes.

Processes, unlike threads, can be stopped in the middle of a slow kernel, and do not share an interpreter.
One is enough as a rule. Another starts only when none has come free for a while. The latest job gets the
next worker, since it is the one that the user is waiting for.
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

MOST_WORKERS, MOST_IDLE = 4, 2
MOST_FOR_LATEST = 12  # the latest job may start a worker beyond the usual number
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
            with suppress(Exception), self._process:  # unpickling can raise nearly anything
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
        self._waiting: list[tuple[str, asyncio.Future[_Worker | OSError]]] = []
        self._latest: object = None
        self._is_closed = False
        self._timer: asyncio.TimerHandle | None = None

    async def lint(self, job: Job, on_build_errors: Callable[[Linted], None]) -> Linted:
        """Updates `job.kept`, even if it is cancelled."""
        worker = await self._acquire(job.path)
        if isinstance(worker, OSError):
            return failed(job.path, job.texts, f"no process could be started: {worker.strerror}")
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
        self._is_closed = True
        if self._timer:
            self._timer.cancel()
        for worker in self._workers:
            worker.kill()

    async def _acquire(self, path: str) -> _Worker | OSError:
        given: asyncio.Future[_Worker | OSError] = asyncio.get_running_loop().create_future()
        self._waiting.append((path, given))
        self._latest = given
        asyncio.get_running_loop().call_soon(self._assign)  # after the jobs that start with this one
        try:
            return await given
        except asyncio.CancelledError:
            if given.done() and not given.cancelled() and isinstance(worker := given.result(), _Worker):
                self._release(worker)
            raise

    def _assign(self, may_start: bool = False) -> None:
        if self._is_closed:
            return
        self._workers -= {each for each in self._idle if not each.is_alive}
        self._idle = [each for each in self._idle if each in self._workers]
        self._waiting = [each for each in self._waiting if not each[1].cancelled()]
        while self._waiting and (self._idle or not self._workers or may_start):
            path, given = self._waiting.pop()
            given.set_result(self._take(path))
            may_start = False
        if self._timer:
            self._timer.cancel()
        has_latest = self._waiting and self._waiting[-1][1] is self._latest
        if self._waiting and len(self._workers) < (MOST_FOR_LATEST if has_latest else MOST_WORKERS):
            self._timer = asyncio.get_running_loop().call_later(WAIT_SECONDS, self._assign, True)

    def _take(self, path: str) -> _Worker | OSError:
        if self._idle:
            worker = max(reversed(self._idle), key=lambda each: path in each.paths)
            self._idle.remove(worker)
            return worker
        try:
            worker = _Worker(self._overrides)
        except OSError as error:
            return error
        self._workers.add(worker)
        return worker

    def _release(self, worker: _Worker) -> None:
        if worker.is_busy or len(self._idle) == MOST_IDLE:
            worker.kill()
            self._workers.remove(worker)
        else:
            self._idle.append(worker)
        self._assign()

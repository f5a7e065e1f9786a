"""The protocol's side of the language server.

Notifications only record text. A background task waits for a pause in typing, and then gives each stale file
a task of its own, which has a worker process lint it and publishes. An edit cancels the tasks that it
outdates. Requests wait for the tasks that concern their file, so they answer for the client's text.
"""

from __future__ import annotations

import asyncio
import os
import sys
from contextlib import redirect_stdout, suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import quote

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from kernlint.config.project import Overrides
from kernlint.engine.failures import describe
from kernlint.engine.fold import BUILD_RULES
from kernlint.lsp.pool import Pool
from kernlint.lsp.resources import hover_table, lens_title
from kernlint.lsp.session import CONFIGURATION, Linted, Overview, failed, overview_of
from kernlint.lsp.translate import SOURCE, Translator, suppression_of
from kernlint.lsp.worker import Job
from kernlint.version import __version__

PAUSE_SECONDS = 0.2  # in typing, before a file is linted
EARLY_SECONDS = 0.3  # of analysis, after which build errors are shown without the other findings
POLL_SECONDS = 1.0  # between looks at the headers and settings on disk


class _Open(NamedTuple):
    uri: str
    path: str  # as the client names it, which decides its configuration and its includes
    language: str
    version: int
    text: str


class Server(LanguageServer):
    def __init__(self, overrides: Overrides) -> None:
        # Whole texts: pygls applies partial edits by `str.splitlines`, which also breaks at a form feed.
        super().__init__(SOURCE, __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self._pool = Pool(overrides)
        self._open: dict[str, _Open] = {}  # by URI, the last edited last. Links give one file several
        self._results: dict[str, Linted] = {}  # by URI
        self._unfinished: set[str] = set()  # the URIs whose results have only the build errors
        self._kept: dict[str, dict[str, str]] = {}  # the results of single kernels, by URI
        self._tasks: dict[str, asyncio.Task[None]] = {}  # by URI
        self._cancelled: set[asyncio.Task[None]] = set()
        self._overview = Overview({}, {})
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}  # by URI
        self._must_publish = False  # a file was closed, or its task ended, during the pause
        self._complaints: set[str] = set()
        self._edited, self._scheduled = asyncio.Event(), asyncio.Event()
        self._scheduler: asyncio.Task[None] | None = None
        self._scheduled.set()

    def opened(self, params: types.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        path = _path_of(item.uri)
        self._open[item.uri] = _Open(item.uri, path, item.language_id, item.version, item.text)
        self._published.pop(item.uri, None)  # the client may have dropped them when it closed the file
        self._wake(item.uri)

    def changed(self, params: types.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        if uri in self._open:
            # Moved to the end, which is linted first.
            text = self.workspace.get_text_document(uri).source
            self._open[uri] = self._open.pop(uri)._replace(version=version, text=text)
            self._wake(uri)

    def closed(self, params: types.DidCloseTextDocumentParams) -> None:
        uri = params.text_document.uri
        for by_uri in (self._open, self._results, self._kept):
            by_uri.pop(uri, None)
        self._must_publish = True
        self._wake(uri)

    async def hover(self, params: types.HoverParams) -> types.Hover | None:
        await self._settled(params.text_document.uri)
        translator, at = self._translator(), params.position
        in_file = self._overview.kernels.get(_key_of(params.text_document.uri), [])
        on_line = [(each, translator.name_range(each)) for each in in_file if each.line == at.line + 1]
        kernels = [(kernel, name) for kernel, name in on_line if name.start <= at <= name.end]
        if not kernels:
            return None
        text = "\n\n".join(hover_table(kernel) for kernel, _ in kernels)
        hover = getattr(self.client_capabilities.text_document, "hover", None)
        if types.MarkupKind.Markdown in (getattr(hover, "content_format", None) or ()):
            content = types.MarkupContent(types.MarkupKind.Markdown, f"```text\n{text}\n```")
        else:
            content = types.MarkupContent(types.MarkupKind.PlainText, text)
        return types.Hover(content, kernels[0][1])

    async def lenses(self, params: types.CodeLensParams) -> list[types.CodeLens]:
        await self._settled(params.text_document.uri)
        translator = self._translator()
        return [
            types.CodeLens(translator.name_range(kernel), types.Command(lens_title(kernel), command=""))
            for kernel in self._overview.kernels.get(_key_of(params.text_document.uri), [])
        ]

    async def actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        if params.context.only and types.CodeActionKind.QuickFix not in params.context.only:
            return []
        await self._settled(params.text_document.uri)
        if not self._is_current(params.text_document.uri):
            return []
        translator = self._translator(params.text_document.uri)
        first, last = params.range.start.line + 1, params.range.end.line + 1
        in_file = self._overview.diagnostics.get(_key_of(params.text_document.uri), [])
        here = [found for found in in_file if found.place.line <= last and first <= found.place.end_line]
        fixes = [(found.fix, found) for found in here]
        fixes += [(suppression_of(found, translator.document(found.place.file)), found) for found in here]
        distinct = {fix: found for fix, found in fixes if fix}
        return [action for fix, found in distinct.items() if (action := translator.action(fix, found))]

    def _wake(self, edited: str) -> None:
        for task in self._tasks_about(edited):
            if task not in self._cancelled:  # another cancellation would not let its worker stop by itself
                self._cancelled.add(task)
                task.cancel()
        self._scheduled.clear()
        self._edited.set()
        if self._scheduler is None or self._scheduler.done():
            self._scheduler = asyncio.ensure_future(self._schedule())

    async def _settled(self, uri: str) -> None:
        """A file without kernels of its own may be a header, which any other file could include."""
        while True:
            await self._scheduled.wait()
            has_kernels = uri in self._results and self._results[uri].checked.kernels
            own = self._tasks_about(uri)
            if tasks := own or ([] if has_kernels else list(self._tasks.values())):
                await asyncio.wait(tasks)
            elif self._scheduled.is_set():
                return

    def _tasks_about(self, uri: str) -> list[asyncio.Task[None]]:
        key = _key_of(uri)
        return [
            task
            for other, task in self._tasks.items()
            if other == uri or (other in self._results and self._results[other].rests_on(key))
        ]

    async def _schedule(self) -> None:
        try:
            while True:
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._edited.wait(), POLL_SECONDS)
                while self._edited.is_set():
                    self._edited.clear()
                    await asyncio.sleep(PAUSE_SECONDS)
                self._start_stale()
                if not self._scheduled.is_set():
                    if self._must_publish or not self._tasks:  # else the end of a task will
                        self._publish()
                    self._must_publish = False
                    self._scheduled.set()
        finally:
            self._scheduled.set()
            self._pool.close()

    def _start_stale(self) -> None:
        texts = self._texts()
        for uri, each in self._open.items():
            is_fresh = uri in self._results and uri not in self._unfinished
            if uri not in self._tasks and not (is_fresh and not self._results[uri].is_stale(texts)):
                self._tasks[uri] = asyncio.ensure_future(self._lint(each, texts))
                self._tasks[uri].add_done_callback(partial(self._ended, uri))

    async def _lint(self, file: _Open, texts: dict[str, str]) -> None:
        loop = asyncio.get_running_loop()
        due, timers = loop.time() + EARLY_SECONDS, []

        def show_if_slow(errors: Linted) -> None:
            timers.append(loop.call_at(due, self._show_build_errors, file, errors))

        try:
            job = Job(file.path, file.language, texts, self._kept.setdefault(file.uri, {}))
            linted = await self._pool.lint(job, show_if_slow)
        except Exception as error:  # without a result, the file would be tried again at once
            linted = failed(file.path, texts, describe(error))
        finally:
            for timer in timers:
                timer.cancel()
        if file.uri in self._open:
            self._results[file.uri] = linted
            self._unfinished.discard(file.uri)

    def _ended(self, uri: str, task: asyncio.Task[None]) -> None:
        del self._tasks[uri]
        self._cancelled.discard(task)
        if self._scheduled.is_set() and self._scheduler and not self._scheduler.done():
            self._start_stale()
            self._publish()
        else:
            self._must_publish = True

    def _show_build_errors(self, file: _Open, errors: Linted) -> None:
        """Only if there are any, or were: an empty list would pass for a clean result."""
        before = self._results.get(file.uri, errors)
        shown = (*errors.checked.diagnostics, *before.checked.diagnostics)
        if (
            self._scheduled.is_set()
            and self._open.get(file.uri) is file
            and any(found.rule in BUILD_RULES for found in shown)
        ):
            checked = before.checked._replace(diagnostics=errors.checked.diagnostics)
            self._results[file.uri] = before._replace(checked=checked)
            self._unfinished.add(file.uri)
            self._publish(early=file.uri)

    def _publish(self, early: str | None = None) -> None:
        """A buffer keeps what it shows while it is being linted, unless it is the `early` one."""
        before, self._overview = self._overview, overview_of(list(self._results.values()))
        translator = self._translator()
        current: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        for key, found in self._overview.diagnostics.items():
            current[translator.uri(key)] = None, [translator.diagnostic(each) for each in found]
        for uri, each in self._open.items():
            is_known = uri == early or not self._tasks_about(uri)
            if is_known and self._is_current(uri):
                current[uri] = each.version, current.get(translator.uri(each.path), (None, []))[1]
            elif uri in self._published:
                current[uri] = self._published[uri]
            else:
                current.pop(uri, None)
        for uri in (*current, *(self._published.keys() - current.keys())):
            if current.get(uri) != self._published.get(uri):
                version, diagnostics = current.get(uri, (None, []))
                self.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(uri, diagnostics, version)
                )
        self._published = current
        self._complain()
        lens = getattr(self.client_capabilities.workspace, "code_lens", None)
        if before.kernels != self._overview.kernels and getattr(lens, "refresh_support", False):
            self.workspace_code_lens_refresh(None)

    def _complain(self) -> None:
        """Show each configuration error once as a message, besides its diagnostic."""
        everything = (found for in_file in self._overview.diagnostics.values() for found in in_file)
        complaints = {found.message for found in everything if found.rule == CONFIGURATION}
        for message in sorted(complaints - self._complaints):
            self.window_show_message(types.ShowMessageParams(types.MessageType.Error, f"kernlint: {message}"))
        self._complaints = complaints

    def _texts(self) -> dict[str, str]:
        """By real path. Where a file is open under several names, the buffer that was edited last counts."""
        return {os.path.realpath(each.path): each.text for each in self._open.values()}

    def _is_current(self, uri: str) -> bool:
        """Whether the findings are about this buffer's text, and not that of a link to the same file."""
        return uri not in self._open or self._texts()[_key_of(uri)] == self._open[uri].text

    def _translator(self, asking: str | None = None) -> Translator:
        uris = {_key_of(uri): uri for uri in (*self._open, *filter(None, [asking]))}
        return Translator(self._texts(), uris, self.workspace.position_codec)


def serve(overrides: Overrides) -> None:
    """Speak the protocol on standard input and output until the client leaves."""
    server = Server(overrides)
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(partial(Server.opened, server))
    server.feature(types.TEXT_DOCUMENT_DID_CHANGE)(partial(Server.changed, server))
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(partial(Server.closed, server))
    server.feature(types.TEXT_DOCUMENT_HOVER)(partial(Server.hover, server))
    server.feature(types.TEXT_DOCUMENT_CODE_LENS)(partial(Server.lenses, server))
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(partial(Server.actions, server))
    # pygls closes the stream that it is given, and a plugin's `print` must not break the protocol.
    with open(sys.stdout.fileno(), "wb", closefd=False) as output, redirect_stdout(sys.stderr):
        server.start_io(stdout=output)


def _path_of(uri: str) -> str:
    """A buffer with no file is taken to be in the current folder."""
    path = to_fs_path(uri) if uri.startswith("file:") else None
    return os.path.abspath(path or quote(uri, safe=""))


def _key_of(uri: str) -> str:
    return os.path.realpath(_path_of(uri))

"""The protocol's messages. No handler waits for a run: each answers from what is known now."""

import asyncio
import contextlib
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from diagnose.editor import actions, project
from diagnose.editor.session import Session
from diagnose.editor.view import SOURCE, View, path_of

_SECONDS_TO_TAKE_HINTS = 0.1


class Server(LanguageServer):
    def __init__(self, version: str, read_settings: project.SettingsReader) -> None:
        # Whole texts: pygls would place an incremental change wrongly in a file that holds a form feed.
        super().__init__(SOURCE, version, text_document_sync_kind=types.TextDocumentSyncKind.Full)
        self.session = Session(self, read_settings)
        self._published: set[str] = set()
        self._has_new_hints = False

    def view(self) -> View:
        return View(list(self.session.inspections.values()), self.workspace)

    def findings_changed(self) -> None:
        by_uri = self.view().diagnostics()
        for uri in sorted(self._published.union(by_uri)):
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, by_uri.get(uri, [])))
        self._published = {uri for uri, diagnostics in by_uri.items() if diagnostics}
        workspace = self.client_capabilities.workspace
        if workspace and workspace.inlay_hint and workspace.inlay_hint.refresh_support:
            self._has_new_hints = True
            self.workspace_inlay_hint_refresh(None)

    def hints_taken(self) -> None:
        """Ask once more. If Neovim redraws while it waits for new hints, it leaves the old ones on the screen."""
        if self._has_new_hints:
            self._has_new_hints = False
            asyncio.get_running_loop().call_later(_SECONDS_TO_TAKE_HINTS, self.workspace_inlay_hint_refresh, None)

    def tell(self, problem: str) -> None:
        self.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"{SOURCE}: {problem}"))

    @contextlib.contextmanager
    def working_on(self, task: str) -> Iterator[None]:
        window = self.client_capabilities.window
        if not window or not window.work_done_progress:
            yield
            return
        token = str(uuid.uuid4())
        self.window_work_done_progress_create(types.WorkDoneProgressCreateParams(token))
        self.work_done_progress.begin(token, types.WorkDoneProgressBegin(SOURCE, message=task))
        try:
            yield
        finally:
            self.work_done_progress.end(token, types.WorkDoneProgressEnd())


def serve(version: str, read_settings: project.SettingsReader) -> None:
    """Answer on standard input and output until the editor goes."""
    server = Server(version, read_settings)
    quick_fixes = types.CodeActionOptions(code_action_kinds=[types.CodeActionKind.QuickFix])
    server.feature(types.TEXT_DOCUMENT_DID_OPEN)(_opened)
    server.feature(types.TEXT_DOCUMENT_DID_SAVE)(_saved)
    server.feature(types.TEXT_DOCUMENT_DID_CLOSE)(_closed)
    server.feature(types.TEXT_DOCUMENT_HOVER)(_hover)
    server.feature(types.TEXT_DOCUMENT_INLAY_HINT)(_inlay_hints)
    server.feature(types.TEXT_DOCUMENT_CODE_ACTION, quick_fixes)(_code_actions)
    server.feature(types.SHUTDOWN)(_shut_down)
    server.command(actions.APPLY_WHEN_PROVED)(_apply_when_proved)
    server.start_io()


def _lines(span: types.Range) -> range:
    return range(span.start.line, span.end.line + 1)


async def _refresh(server: Server, uri: str) -> None:
    folders = [server.workspace.root_uri, *server.workspace.folders]
    workspace = [path for folder in folders if folder and (path := path_of(folder))]
    path = path_of(uri)
    if path and path.is_file():  # a new file is diagnosed when it is first saved
        await server.session.refresh(path, workspace)


async def _opened(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    await _refresh(server, params.text_document.uri)


async def _saved(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    await _refresh(server, params.text_document.uri)


def _closed(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    if path := path_of(params.text_document.uri):
        server.session.close(path)


def _shut_down(server: Server, _params: None) -> None:
    server.session.end()


def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    path = path_of(params.text_document.uri)
    return server.view().hover(path, params.position.line) if path else None


def _inlay_hints(server: Server, params: types.InlayHintParams) -> list[types.InlayHint]:
    path = path_of(params.text_document.uri)
    server.hints_taken()
    return server.view().inlay_hints(path, _lines(params.range)) if path else []


def _code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    path = path_of(params.text_document.uri)
    only = params.context.only
    if not path or (only and types.CodeActionKind.QuickFix not in only):
        return []
    view = server.view()
    is_proving = bool(server.session.runs_for(path))
    marks = view.marks_on(path, _lines(params.range))
    return [action for found in marks for action in actions.for_mark(view, found, is_proving=is_proving)]


async def _apply_when_proved(server: Server, key: list[Any]) -> None:
    """The editor goes on meanwhile. If the file is edited before the proof is in, nothing is applied."""
    if runs := server.session.runs_for(Path(key[0])):
        await asyncio.wait(runs)
    view = server.view()
    for mark, inspection in view.marks():
        safe = [fix for fix in mark.fixes if fix.is_preferred and list(mark.key) == key]
        if safe and (edit := actions.edit_for(view, safe[0], inspection)):
            await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit, safe[0].title))
            return
    server.tell(
        "nothing was applied: no fix is proved both safe and worth it for the file as it is; the hover has more"
    )

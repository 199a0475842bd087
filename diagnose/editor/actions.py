"""Code actions: apply a fix that compiling proved, or accept a finding with a comment."""

from collections import defaultdict
from pathlib import Path

from lsprotocol import types

from diagnose.causes import allowance
from diagnose.editor.messages import Inspection, ProvedFix
from diagnose.editor.view import Found, View

APPLY_WHEN_PROVED = "why-local.applyWhenProved"


def for_mark(view: View, found: Found, *, is_proving: bool) -> list[types.CodeAction]:
    mark, inspection = found
    diagnostic = view.diagnostic(found)
    if not diagnostic or not mark.reason:
        return []

    def action(title: str) -> types.CodeAction:
        return types.CodeAction(title=title, kind=types.CodeActionKind.QuickFix, diagnostics=[diagnostic])

    actions = []
    for fix in mark.fixes:
        if edit := edit_for(view, fix, inspection):
            actions.append(action(fix.title))
            actions[-1].edit = edit
            actions[-1].is_preferred = fix.is_preferred
    if is_proving and not mark.fixes and mark.level == "warning":
        title = f"Fix {mark.code} as soon as compiling proves a fix"
        actions.append(action(title))
        actions[-1].command = types.Command(title, APPLY_WHEN_PROVED, arguments=[list(mark.key)])
    actions.append(action(f"Allow {mark.code} here with a comment"))
    actions[-1].edit = _allow_comment(view, found, mark.reason, diagnostic.range.start.line)
    return actions


def edit_for(view: View, fix: ProvedFix, inspection: Inspection) -> types.WorkspaceEdit | None:
    """A fix was proved for the text that was compiled, so there is none once a file that it edits has changed."""
    changes: dict[str, list[types.TextEdit]] = defaultdict(list)
    for replacement in fix.replacements:
        buffer = view.buffer(Path(replacement.file), inspection)
        if not buffer.is_as_compiled:
            return None
        start = buffer.position(replacement.line - 1, replacement.column - 1)
        end = buffer.position(replacement.end_line - 1, replacement.end_column - 1)
        changes[buffer.uri].append(types.TextEdit(types.Range(start, end), replacement.text))
    return types.WorkspaceEdit(changes=dict(changes))


def _allow_comment(view: View, found: Found, reason: str, line: int) -> types.WorkspaceEdit:
    buffer = view.buffer(Path(found.mark.location.file), found.inspection)
    text = buffer.lines[line].rstrip()
    comment = allowance.comment_for(reason)
    if found.mark.location.file.endswith(".py"):
        end, added = len(text), f"  # {comment}"
    elif text.endswith("\\"):  # in a macro, `//` would swallow the next line
        end = len(text) - 1
        added = f"/* {comment} */ "
    else:
        end = len(text)
        added = f"  // {comment}"
    position = buffer.position(line, end)
    return types.WorkspaceEdit(changes={buffer.uri: [types.TextEdit(types.Range(position, position), added)]})

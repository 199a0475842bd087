"""An editor's side of the Language Server Protocol, over a real server's pipes."""

import contextlib
import itertools
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

from support import ROOT

PATIENCE = 120  # seconds; no test measures time
# As the installed command starts: with no working folder on Python's path.
SERVER = [sys.executable, "-P", str(ROOT / "diagnose/__main__.py"), "server"]
CAPABILITIES = {"window": {"workDoneProgress": True}, "workspace": {"inlayHint": {"refreshSupport": True}}}


def uri(path):
    return Path(path).absolute().as_uri()


def edited(text, edits):
    """Apply edits, whose characters are counted in UTF-16 units."""
    lines = [line.encode("utf-16-le") for line in text.splitlines(keepends=True)]
    data = b"".join(lines)

    def offset(position):
        return sum(map(len, lines[: position["line"]])) + 2 * position["character"]

    for edit in sorted(edits, key=lambda edit: offset(edit["range"]["start"]), reverse=True):
        start, end = offset(edit["range"]["start"]), offset(edit["range"]["end"])
        data = data[:start] + edit["newText"].encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


class Editor:
    def __init__(self, *words, **options):
        self.process = subprocess.Popen([*SERVER, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
        self.texts = {}
        self.diagnostics = {}
        self.told = []
        self.hint_refreshes = 0
        self.tasks = {}  # in progress, by token
        self._numbers = itertools.count(1)
        self._answers = {}
        self._incoming = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()
        self.request("initialize", processId=None, rootUri=uri("."), capabilities=CAPABILITIES)
        self.notify("initialized")

    def _read(self):
        while header := self.process.stdout.readline():
            while self.process.stdout.readline().strip():
                pass
            self._incoming.put(json.loads(self.process.stdout.read(int(header.partition(b":")[2]))))

    def _send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _receive(self):
        try:
            message = self._incoming.get(timeout=PATIENCE)
        except queue.Empty:
            raise AssertionError(f"the server fell silent after {self.diagnostics} and {self.told}") from None
        params = message.get("params")
        result = None
        match message.get("method"):
            case None:
                self._answers[message["id"]] = message
                return
            case "textDocument/publishDiagnostics":
                self.diagnostics[params["uri"]] = params["diagnostics"]
            case "window/showMessage":
                self.told.append(params["message"])
            case "$/progress" if params["value"]["kind"] == "begin":
                self.tasks[params["token"]] = params["value"]["message"]
            case "$/progress":
                del self.tasks[params["token"]]
            case "workspace/inlayHint/refresh":
                self.hint_refreshes += 1
            case "workspace/applyEdit":
                self.apply(params["edit"])
                result = {"applied": True}
        if "id" in message:
            self._send(id=message["id"], result=result)

    def until(self, condition):
        while not (value := condition()):
            self._receive()
        return value

    def notify(self, method, **params):
        self._send(method=method, params=params)

    def request(self, method, **params):
        number = next(self._numbers)
        self._send(id=number, method=method, params=params or None)
        answer = self.until(lambda: self._answers.pop(number, None))
        assert "error" not in answer
        return answer["result"]

    def open(self, path):
        self.texts[uri(path)] = text = Path(path).read_bytes().decode("utf-8-sig")
        self.notify(
            "textDocument/didOpen", textDocument={"uri": uri(path), "languageId": "cuda", "version": 0, "text": text}
        )

    def type(self, path, text):
        self._change(uri(path), text)

    def _change(self, address, text):
        self.texts[address] = text
        document = {"uri": address, "version": next(self._numbers)}
        self.notify("textDocument/didChange", textDocument=document, contentChanges=[{"text": text}])

    def apply(self, edit):
        for address, edits in edit["changes"].items():
            self._change(address, edited(self.texts[address], edits))

    def save(self, path, text=None):
        if text is not None:
            self.type(path, text)
        Path(path).write_bytes(self.texts[uri(path)].encode())
        self.notify("textDocument/didSave", textDocument={"uri": uri(path)})

    def shown(self, path, *codes):
        """Wait until a file's diagnostics have just these codes, and return them."""
        self.until(
            lambda: (
                sorted(d.get("code", "error") for d in self.diagnostics.get(uri(path), [{"code": "?"}]))
                == sorted(codes)
            )
        )
        return self.diagnostics[uri(path)]

    def hover(self, path, line):
        result = self.request(
            "textDocument/hover", textDocument={"uri": uri(path)}, position={"line": line, "character": 4}
        )
        return result and result["contents"]["value"]

    def hints(self, path):
        hints = self.request("textDocument/inlayHint", textDocument={"uri": uri(path)}, range=_lines(0, 10_000))
        return {hint["position"]["line"]: hint["label"] for hint in hints}

    def actions(self, path, line):
        context = {"diagnostics": []}
        return self.request(
            "textDocument/codeAction", textDocument={"uri": uri(path)}, range=_lines(line, line), context=context
        )

    def proved_fix(self, path, line):
        self.until(lambda: not any("command" in action for action in self.actions(path, line)))
        return next(action for action in self.actions(path, line) if action.get("isPreferred"))

    def quit(self):
        self.request("shutdown")
        with contextlib.suppress(BrokenPipeError):
            self.notify("exit")
            self.process.stdin.close()
        return self.process.wait(PATIENCE)


def _lines(first, last):
    return {"start": {"line": first, "character": 0}, "end": {"line": last, "character": 0}}

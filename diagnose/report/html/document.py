"""The file itself. The data goes in as JSON, and the scripts build the page from it as text nodes."""

import base64
import hashlib
import json
from pathlib import Path

from diagnose.engine.pipeline import Run
from diagnose.report.html import report_data

_FOLDER = Path(__file__).parent
_STYLES = ("base", "layout", "findings", "code")
_SCRIPTS = (
    "dom",
    "place",
    "filter",
    "kernel_list",
    "card",
    "frame",
    "code",
    "pane",
    "plot",
    "code_view",
    "kernel_view",
    "main",
)


def render(run: Run, top: int | None) -> str:
    style = "".join(_read(f"styles/{name}.css") for name in _STYLES)
    script = "".join(_read(f"scripts/{name}.js") for name in _SCRIPTS)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    # With `<` escaped, no text can end the script element or open a comment.
    data = json.dumps(report_data.of(run, top), separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>why-local</title>
<style>{style}</style>
<body>
<noscript>This report needs JavaScript. It loads nothing from the network.</noscript>
<script id="data" type="application/json">{data}</script>
<script type="module">{script}</script>
</html>
"""


def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")

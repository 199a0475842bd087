"""Time `why-local server` from a save to its warnings, beside the command line. The files are not changed.

python -m benchmarks.editor FILE.cu...
"""

import asyncio
import statistics
import sys
import time
from pathlib import Path

from lsprotocol import types
from pygls.lsp.client import LanguageClient

from benchmarks.timing import WHY_LOCAL, environment, new_cache, seconds

RUNS = 3
_PAUSE = 2.0  # seconds before each save, as a person would leave


async def from_save_to_warnings(path: Path, cache: Path, *options: str) -> float:
    client = LanguageClient("benchmark", "1")
    published = asyncio.Event()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda _: published.set())
    await client.start_io(WHY_LOCAL, "server", *options, env=environment(cache))
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    document = types.TextDocumentItem(path.as_uri(), "cuda", 0, path.read_text(encoding="utf-8"))
    client.text_document_did_open(types.DidOpenTextDocumentParams(document))
    await published.wait()
    times = []
    for _ in range(RUNS):
        await asyncio.sleep(_PAUSE)
        published.clear()
        started = time.perf_counter()
        client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(document.uri)))
        await published.wait()
        times.append(time.perf_counter() - started)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()  # type: ignore[no-untyped-call]
    return statistics.median(times)


def main() -> None:
    print("| File | Command line | Server | Server, code unchanged |\n|---|--:|--:|--:|")
    for name in sys.argv[1:] or sys.exit(__doc__):
        path = Path(name).absolute()
        command = statistics.median(seconds([WHY_LOCAL, name]) for _ in range(RUNS))
        with new_cache() as cache:
            changed = asyncio.run(from_save_to_warnings(path, cache, "--no-cache"))
            unchanged = asyncio.run(from_save_to_warnings(path, cache))
        print(f"| `{path.name}` | {command:.2f} s | {changed:.2f} s | {unchanged:.2f} s |")


if __name__ == "__main__":
    main()

"""NVRTC as a program. The library cannot be interrupted, so only a process of its own can be given a time limit.

It is run by its path and imports nothing of ours. Its argument is a JSON file that `nvrtc.py` writes.
"""

import json
import os
import sys
from pathlib import Path

from cuda.bindings import nvrtc


def main() -> None:
    request = json.loads(Path(sys.argv[1]).read_bytes())
    text = Path(request["source"]).read_text(encoding="utf-8-sig", errors="replace").encode()
    names = [name.encode() for name in request["headers"]]
    bodies = [body.encode() for body in request["headers"].values()]
    options = [os.fsencode(option) for option in request["options"]]
    _, program = nvrtc.nvrtcCreateProgram(text, os.fsencode(request["source"]), len(names), bodies, names)
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
        nvrtc.nvrtcGetProgramLog(program, log)
        sys.exit(log.rstrip(b"\0").decode(errors="replace"))
    if request["kind"] == "ptx":
        code = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
        nvrtc.nvrtcGetPTX(program, code)
    else:
        code = bytes(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, code)
    Path(request["output"]).write_bytes(code)


if __name__ == "__main__":
    main()

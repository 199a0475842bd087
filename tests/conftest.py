import os

import pytest

from diagnose.toolchain import tools

# Expected answers depend on the compiler, so the wheel's comes before any toolkit on the machine.
os.environ["PATH"] = os.pathsep.join([*map(str, tools.wheel_folders("bin")), os.environ["PATH"]])
os.environ.pop("NO_COLOR", None)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

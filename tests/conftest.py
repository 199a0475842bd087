import os

import pytest
from support import BUILDS

from diagnose.toolchain import tools

# Expected answers depend on the compiler, so the wheel's comes before any toolkit on the machine.
os.environ["PATH"] = os.pathsep.join([*map(str, tools.wheel_folders("bin")), os.environ["PATH"]])
os.environ.pop("NO_COLOR", None)
# For fixtures that outlive a test. Each test then gets a cache of its own.
os.environ["XDG_CACHE_HOME"] = str(BUILDS / "cache")


@pytest.fixture(autouse=True)
def with_an_empty_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

"""The cache gives the answer that a run without it gives, or nothing."""

import gzip
import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import COMMAND, ROOT, SAMPLES, as_json, as_written, built_here, needs_gcc, sample, tool, why_local

import diagnose
from diagnose.binary.cubin import Cubin
from diagnose.cache import store, witness
from diagnose.cli import main
from diagnose.toolchain import tools

KERNEL = """#include "size.h"
extern "C" __global__ void gather(float* data, const int* picks) {
  float table[SIZE];
  for (int i = 0; i < SIZE; ++i) table[i] = data[i * blockDim.x + threadIdx.x] * i;
  for (int p = 1; p < picks[0]; ++p) table[picks[p]] += data[p];
  data[threadIdx.x] = table[picks[threadIdx.x]];
}
"""


def project(folder="project"):
    Path(folder, "include").mkdir(parents=True)
    Path(folder, "include/size.h").write_text("#ifndef SIZE\n#define SIZE 32\n#endif\n")
    Path(folder, "k.cu").write_text(KERNEL)
    return Path(folder).absolute()


def edit(path, old, new):
    """The time stays, so that only the content can tell."""
    status = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def entries():
    return sorted(store.folder().glob("?/*"))


def settle():
    time.sleep(0.1)  # a file that was only just written cannot be told by its stamp


def modules_loaded_by(*words):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *words]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


@pytest.fixture
def started(monkeypatch):
    """The commands of the tools that were run."""
    commands = []
    start = tools.Process.__init__

    def recording(self, command, **options):
        commands.append([Path(command[0]).name, *map(str, command[1:])])
        start(self, command, **options)

    monkeypatch.setattr(tools.Process, "__init__", recording)
    return commands


@needs_gcc
def test_a_repeated_run_starts_no_tool_and_gives_an_equal_report(started):
    tool("nvcc", "-fatbin", "-arch=sm_90", "-gencode=arch=compute_80,code=sm_80", SAMPLES / "printf.cu", "-o", "k")
    tool("nvcc", "-ptx", "-arch=sm_90", SAMPLES / "recursion.cu", "-o", "k.ptx")
    for name in ("three_causes", "assert", "loop_not_unrolled", "address_escapes"):
        shutil.copy(sample(name), ".")
    first = diagnose.diagnose(".")
    started.clear()
    again = diagnose.diagnose(".")
    assert started == []
    assert len(first.findings) > 7
    assert again == first
    assert again.functions[0].live_register_graph()


def test_ptx_has_an_entry_for_each_architecture():
    Path("k.ptx").write_text(Cubin(sample("dynamic_index", arch="sm_80").read_bytes()).embedded_ptx()[0])
    for arch in ("sm_80", "sm_120"):
        assert diagnose.diagnose("k.ptx", arch=arch) == diagnose.diagnose("k.ptx", arch=arch, cache=False)
    assert len(entries()) == 2


def test_a_repeated_run_loads_none_of_the_analysis():
    path = sample("three_causes")
    why_local(path)
    loaded = modules_loaded_by(path, "--top", "5")
    assert "diagnose.engine.results" in loaded
    assert not loaded & {"lark", "rich", "tree_sitter", "networkx", "multiprocessing", "diagnose.analysis"}


@needs_gcc
def test_the_same_command_is_answered_at_once_until_a_file_changes():
    home = project()
    include = f"-I{home}/include"
    command = [built_here(home / "k.cu", "k.cubin", include), "--format", "json"]
    changes = [
        lambda: edit(home / "k.cu", "[SIZE];", "[SIZE];  // why-local: allow(dynamic-index)"),
        lambda: built_here(home / "k.cu", "k.cubin", include, "-DSIZE=40"),
        lambda: Path("k.json").write_text('{"num_warps": 4, "name": "gather"}'),
        lambda: Path("why-local.toml").write_text('baseline = "old.json"'),
        lambda: Path("old.json").write_text(why_local(sample("printf"), "--format", "json", "--no-config").stdout),
        lambda: (home / "k.cu").unlink(),
    ]
    answers = []
    for change in changes:
        settle()
        answers.append(why_local(*command).stdout)
        assert "diagnose.engine" not in modules_loaded_by(*command)
        if not Path("old.json").exists():
            Path("old.json").write_text(answers[0])
        change()
        cached, fresh = (
            subprocess.run([*COMMAND, *command, *more], capture_output=True) for more in ([], ["--no-cache"])
        )
        assert (cached.returncode, cached.stdout) == (fresh.returncode, fresh.stdout)
    assert len(set(answers)) == len(changes)


def test_no_cache_neither_reads_nor_writes(started):
    why_local(sample("dynamic_index"), "--no-cache")
    assert not store.folder().exists()
    diagnose.diagnose(sample("dynamic_index"))
    started.clear()
    diagnose.diagnose(sample("dynamic_index"), cache=False)
    assert started


@needs_gcc
def test_a_source_is_compiled_again_only_when_its_code_changes(started):
    home = project()

    def compilations():
        started.clear()
        report = diagnose.diagnose(home / "k.cu", flags=[f"-I{home}/include"])
        return sum(words[0] == "nvcc" and "-E" not in words for words in started), report.findings[0]

    assert compilations()[0]
    assert not [words for words in started if "-E" in words]
    (home / "k.cu").write_text(KERNEL)
    assert compilations()[0] == 0
    edit(home / "k.cu", "[SIZE];", "[SIZE];  // why-local: allow(dynamic-index)")
    count, finding = compilations()
    assert (count, finding.allowed) == (0, True)
    (home / "size.h").write_text("#define SIZE 48\n")  # comes before the one that was read
    count, finding = compilations()
    assert count
    assert finding.bytes == 192


@needs_gcc
def test_trials_are_not_compiled_again(started):
    source = Path("k.cu")
    source.write_text(as_written(SAMPLES / "loop_not_unrolled.cu"))
    first = diagnose.diagnose(source, verify=True)
    assert any(fix.verified and fix.patch for fix in first.findings[0].fixes)
    started.clear()
    assert diagnose.diagnose(source, verify=True) == first
    assert not [words for words in started if words[0] == "nvcc" and "-E" not in words]


@needs_gcc
@pytest.mark.parametrize("given", ["k.cu", "k.cubin"])
def test_whatever_changes_the_answer_is_the_uncached_one(given, monkeypatch):
    home = project()
    source, moved = home / "k.cu", Path("moved").absolute()
    moved.mkdir()
    options = {"flags": [f"-I{home}/include"], "source_root": moved}

    def rebuild():
        built_here(source, home / "k.cubin", *options["flags"])

    def resize():
        edit(home / "include/size.h", "SIZE 32", "SIZE 40")
        rebuild()

    def define():
        options["flags"] = [*options["flags"], "-DSIZE=24"]
        rebuild()

    def rename_and_rebuild():
        edit(source, "table", "cells")
        rebuild()

    changes = [
        resize,
        define,
        rename_and_rebuild,
        lambda: edit(source, "[SIZE];", "[SIZE];  // why-local: allow(dynamic-index)"),
        lambda: os.utime(source, (2e9, 2e9)),
        lambda: (moved / "k.cu").write_text(KERNEL.replace("table", "other")),  # was looked for, and not found
        lambda: monkeypatch.chdir(home),
        lambda: (home / ".git").mkdir(),
        lambda: options.update(kernel="gat"),
        lambda: options.update(source_root=home),
        lambda: monkeypatch.setenv("NVCC_APPEND_FLAGS", "-Xptxas=-O1"),
    ]
    random.Random(given).shuffle(changes)
    rebuild()
    answers = {diagnose.diagnose(home / given, **options).to_json()}
    for change in changes:
        change()
        cached = diagnose.diagnose(home / given, **options).to_json()
        assert cached == diagnose.diagnose(home / given, cache=False, **options).to_json()
        answers.add(cached)
    assert len(answers) > 4


@needs_gcc
def test_every_file_that_a_diagnosis_looks_at_is_noted(monkeypatch):
    home = project()
    (home / ".git").mkdir()
    command = {"directory": str(home), "file": "k.cu", "command": "nvcc -Iinclude -arch=sm_90 -c k.cu"}
    (home / "compile_commands.json").write_text(str([command]).replace("'", '"'))
    edit(home / "k.cu", "float table[SIZE];", "struct { float at[SIZE]; } all; auto& table = all.at;")
    built_here(home / "k.cu", home / "k.cubin", f"-I{home}/include")
    (home / "why-local.toml").write_text('arch = "sm_90"')
    monkeypatch.chdir(home)
    looked_at, watches = [], {}

    def spying_on(function):
        def spy(path, *rest, **options):
            if not isinstance(path, int) and "dir_fd" not in options:
                watches.update(witness._watches)
                looked_at.extend((watch, Path(os.fsdecode(path)).absolute()) for watch in witness._watches)
            return function(path, *rest, **options)

        return spy

    monkeypatch.setattr(os, "stat", spying_on(os.stat))
    monkeypatch.setattr(Path, "open", spying_on(Path.open))
    assert main.run(["k.cubin"]) == 0
    monkeypatch.undo()
    ours = {(watch, path) for watch, path in looked_at if path.is_relative_to(home) and not path.is_dir()}
    assert len({watch for watch, path in ours if path == home / "k.cu"}) > 1  # the command's, and the cubin's
    noted = {(watch, home / name) for watch in watches for name in watches[watch].seen.files}
    assert {path for _, path in ours - noted} <= {home / "k.cubin"}  # whose content is in the key


def test_another_build_of_a_tool_is_a_miss():
    wrapper = Path("nvdisasm").absolute()
    wrapper.write_text(f'#!/bin/sh\nexec {tools.find("nvdisasm")} "$@"\n')
    wrapper.chmod(0o755)
    why_local(sample("dynamic_index"), "--nvdisasm", wrapper)
    wrapper.write_text("#!/bin/sh\necho 'fatal: it was run' >&2; exit 1\n")
    assert "it was run" in why_local(sample("dynamic_index"), "--nvdisasm", wrapper, status=2).stderr
    assert len(entries()) == 1  # a failure is not kept


def test_a_change_to_our_own_code_is_a_miss():
    for folder in ("diagnose", "grammars"):
        shutil.copytree(ROOT / folder, folder)
    for count, changed in enumerate([None, "diagnose/causes/arrays.py", "grammars/sass.lark"], 1):
        if changed:
            Path(changed).write_text(Path(changed).read_text() + "\n")
        why_local(sample("dynamic_index"), "--format", "gcc")
        assert len(entries()) == count


def test_a_damaged_entry_is_replaced():
    expected = diagnose.diagnose(sample("dynamic_index"))
    (entry,) = entries()
    whole = entry.read_bytes()
    generator = random.Random(1)
    flipped = bytearray(whole)
    flipped[generator.randrange(20, len(whole))] ^= 0x10
    texts = [b"{", b"7", b'[{"@Part": [1, 2]}]', b'[{"@Popen": ["touch ran"]}]', b"cos\nsystem\n(S'touch ran'\ntR."]
    for damaged in (b"", whole[: len(whole) // 2], flipped, *map(gzip.compress, texts)):
        entry.write_bytes(damaged)
        assert diagnose.diagnose(sample("dynamic_index")) == expected
        assert entry.read_bytes() == whole
    assert not Path("ran").exists()


def test_entries_are_private_and_a_folder_that_is_not_goes_unused(started):
    diagnose.diagnose(sample("dynamic_index"))
    (entry,) = entries()
    assert [path.stat().st_mode & 0o077 for path in (entry, entry.parent)] == [0, 0]
    entry.parent.chmod(0o777)
    started.clear()
    diagnose.diagnose(sample("dynamic_index"))
    assert started


def test_a_home_that_cannot_be_written(monkeypatch):
    expected = as_json(sample("dynamic_index"))
    Path("file").touch()  # no folder can be made below it, even by root
    monkeypatch.setenv("XDG_CACHE_HOME", os.path.abspath("file"))
    assert as_json(sample("dynamic_index")) == expected


def test_runs_at_the_same_time():
    command = [*COMMAND, sample("dynamic_index"), sample("recursion"), "--format", "sarif"]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    answers = {run.communicate()[0] for run in runs}
    assert answers == {why_local(*command[len(COMMAND) :]).stdout}
    assert len(entries()) == 2


def test_the_longest_unused_go_first(monkeypatch):
    monkeypatch.setattr(store, "MOST_BYTES", 16 * 3 * 4096)
    for age, key in enumerate(("a1", "a2", "a3", "a4")):
        store.save(key, b"small")
        os.utime(store.folder() / "a" / key, (age, age))
    store.save("a5", random.Random(1).randbytes(5 * 4096))  # can never fit, and must not drive out the rest
    assert store.load("a1") == b"small"
    store.trim({"a5"})
    assert [path.name for path in entries()] == ["a1", "a3", "a4"]

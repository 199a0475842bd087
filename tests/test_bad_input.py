"""Bad input gets one clear line and exit 2, costs nothing else, and leaves nothing behind."""

import os
import random
import signal
import struct
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import pytest
import zstandard
from support import COMMAND, KERNELS, as_json, cubin, heed_ctrl_c, listing, refusal, sample, why_local

import diagnose
from diagnose.binary.cubin import Cubin
from diagnose.inputs import discover, elf, limits
from diagnose.model.options import Options


def entry(data, full_size=None):
    packed = zstandard.compress(data)
    header = struct.pack(
        "<HHIQIIHHIIIQQQ", 2, 0x101, 64, len(packed), len(packed), 0, 0, 0, 90, 0, 0, 0x8000, 0, full_size or len(data)
    )
    return header + packed


def fatbin(*entries):
    body = b"".join(entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def good():
    return sample("dynamic_index").read_bytes()


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: b"", "empty"),
        (lambda: b"just words\n", "not CUDA code"),
        (lambda: random.Random(1).randbytes(5000), "not CUDA code"),
        (lambda: Path("/bin/sh").read_bytes(), "holds no CUDA code"),
        (lambda: good()[:40], "truncated"),
        (lambda: good()[:3000], "truncated"),
        (lambda: fatbin(entry(good()))[:500], "truncated"),
        (lambda: fatbin(entry(good(), 100)), "does not unpack"),
        (lambda: fatbin(entry(good(), 1 << 40)), "past the limit"),
        (lambda: b"!<arch>\nbroken", "archive member"),
        (lambda: b"PK\x03\x04broken", "corrupt zip"),
        (lambda: "/*0000*/ EXIT ;".encode("utf-16"), "UTF-16"),
        (lambda: b".version 9.0\n.target sm_90\nnonsense", "ptxas failed"),
    ],
)
def test_one_clear_line(make, said):
    Path("input").write_bytes(make())
    assert said in refusal("input")


def test_missing_files_loops_and_bad_usage():
    Path("loop").symlink_to("loop")
    assert "no such file" in refusal("absent")
    assert "symbolic links" in refusal("loop")
    assert "not an architecture" in refusal(sample("printf"), "--arch", "hopper")
    assert "no cause" in refusal(sample("printf"), "--fail-on", "spils")
    assert "--help" in refusal("--frobnicate")


def test_one_broken_cubin_never_costs_the_others():
    Path("mixed").write_bytes(fatbin(entry(good()[:3000]), entry(good())) + b"garbage!" + fatbin(entry(good())))
    modules = as_json("mixed", status=2)["modules"]
    assert [(bool(module["skipped"]), len(module["functions"])) for module in modules] == [
        (True, 0),
        (False, 1),
        (True, 0),
        (False, 1),
    ]


def test_archives_that_nest_or_unpack_without_bound(monkeypatch):
    data = good()
    for _ in range(limits.NESTING + 1):
        with zipfile.ZipFile("nested.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("inner", data)
        data = Path("nested.zip").read_bytes()
    assert "nest more than" in refusal("nested.zip")
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("inner", elf.MAGIC + bytes(1 << 22))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(diagnose.InputError, match="past the limit"):
        diagnose.diagnose("bomb.zip")


def script(body):
    Path("fake").write_text(f"#!/bin/sh\n{body}\n")
    Path("fake").chmod(0o755)
    return os.path.abspath("fake")


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("kill -SEGV $$", "crashed"),
        ("echo 'fatal: no' >&2; exit 1", "fatal: no"),
        ("sleep 60", "did not finish in 1 s"),
        ("true", "did not print"),
    ],
)
def test_a_tool_that_fails(body, said):
    assert said in refusal(sample("dynamic_index"), "--nvdisasm", script(body), "--timeout", "1")


def test_a_tool_that_is_missing():
    assert "cannot start /nowhere" in refusal(sample("dynamic_index"), "--nvdisasm", "/nowhere")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_process_or_file(jobs, ending):
    Path("tmp").mkdir()
    Path("pids").touch()
    fake = script(f"echo $$ $PPID >> {os.path.abspath('pids')}; exec sleep 60")
    batches = [sample("dynamic_index"), sample("recursion", arch="sm_80")]
    words = [*COMMAND, *batches, "--nvdisasm", fake, "-j", str(jobs)]
    environment = {**os.environ, "TMPDIR": os.path.abspath("tmp")}
    with subprocess.Popen(words, stderr=subprocess.PIPE, env=environment, preexec_fn=heed_ctrl_c) as run:
        try:
            wait_for(lambda: len(Path("pids").read_text().splitlines()) == jobs)
            run.send_signal(ending)
            said = run.communicate(timeout=30)[1]
        finally:
            run.kill()  # or a run that hangs would hold the tests for ever
    assert (run.returncode, said) == (128 + ending, b"")
    wait_for(lambda: not any(map(is_running, Path("pids").read_text().split())))
    assert os.listdir("tmp") == []


@pytest.mark.parametrize(
    "landing",
    [
        "type('Dropped', (), {'__del__': end})(); time.sleep(60)",
        "type('Owner', (), {'member': type('Named', (), {'__set_name__': end})()})",
    ],
)
def test_a_signal_ends_the_run_quietly_wherever_it_lands(landing):
    program = f"""if True:
        import signal, sys, time
        from diagnose.cli import endings
        def end(*_): signal.raise_signal(signal.SIGTERM)
        def command(): {landing}
        sys.exit(endings.status_of(command))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=30)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")


def test_a_worker_ends_even_while_it_waits_for_a_tool():
    program = """if True:
        from diagnose.engine import scheduler
        from diagnose.toolchain import tools
        scheduler._start_worker(".", None)
        tools.Process(["sh", "-c", "exec >&- 2>&-; sleep 0.2; kill $PPID; exec sleep 60"])._child.wait()
    """
    assert subprocess.run([sys.executable, "-c", program], timeout=30).returncode == 1


def test_a_killed_worker_is_reported():
    done = why_local(
        sample("dynamic_index"),
        sample("recursion", arch="sm_80"),
        "-j",
        "2",
        "--nvdisasm",
        script("kill -KILL $PPID"),
        status=2,
    )
    assert "worker was killed" in done.stderr


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, sample("dynamic_index")], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (128 + signal.SIGPIPE, b"")


def damaged(data, generator, region=None):
    data = bytearray(data)
    for _ in range(generator.choice([1, 2, 8])):
        data[generator.randrange(*(region or (len(data),)))] = generator.choice(
            [0, 1, 0x7F, 0xFF, generator.randrange(256)]
        )
    return bytes(data[: generator.randrange(len(data))] if generator.random() < 0.1 else data)


def outcome(data):
    """Run our own readers. Anything but an InputError fails the test."""
    try:
        for unit in discover.Discovery(Options()).of_bytes("input", data):
            if isinstance(loaded := unit.load(), bytes):
                cubin = Cubin(loaded)
                (
                    cubin.address_table(),
                    cubin.embedded_ptx(),
                    [cubin.parameter_offsets(f.symbol) for f in cubin.functions],
                )
    except diagnose.InputError:
        return "refused"
    return "read"


def test_fuzzed_containers_and_attributes():
    generator, data = random.Random(2), sample("three_causes").read_bytes()
    parts = [
        s for s in elf.Elf(data).sections if s.size and s.name.startswith((".nv.info", ".symtab", ".note", ".rela"))
    ]
    regions = [(0, 64), (len(data) - 2000, len(data)), *((s.offset, s.offset + s.size) for s in parts)]
    packed = fatbin(entry(data), entry(data))
    outcomes = {outcome(damaged(data, generator, generator.choice(regions))) for _ in range(3000)}
    outcomes |= {outcome(damaged(packed, generator, generator.choice([(0, 96), None]))) for _ in range(1500)}
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("command", [("nvdisasm", "-c", "-gi"), ("nvdisasm", "-c", "-plr"), ("cuobjdump", "-sass")])
@pytest.mark.parametrize("name", ["address_escapes", "recursion", "printf", "loop_not_unrolled", "alloca"])
def test_fuzzed_listings(name, command):
    generator, lines = random.Random(3), listing(sample(name), *command).splitlines()
    words = [word for line in lines for word in line.split()]
    for _ in range(int(os.environ.get("FUZZ_ROUNDS", 40))):
        changed = list(lines)
        for _ in range(generator.choice([1, 3, 20])):
            at = generator.randrange(len(changed))
            parts = changed[at].split() or [""]
            parts[generator.randrange(len(parts))] = generator.choice(["", generator.choice(words)])
            cut = changed[at].partition(", ")[0] + " ;"
            changed[at] = generator.choice([" ".join(parts), " ".join(parts), cut, "", generator.choice(lines)])
        try:
            report = diagnose.diagnose("\n".join(changed).encode())
            problems = [*report.problems, str(report)]
        except diagnose.InputError as error:
            problems = [str(error)]
        assert not [problem for problem in problems if "internal error" in problem]


def test_a_function_that_defeats_the_analysis_costs_only_itself(monkeypatch):
    from diagnose.engine import diagnosis

    def diagnosed(code, *rest, real=diagnosis.diagnosed):
        return 1 / 0 if code.facts.symbol == "pivoting" else real(code, *rest)

    path = cubin(KERNELS / "everyday.cu")
    whole = {f.symbol for f in diagnose.diagnose(path, cache=False).functions}
    monkeypatch.setattr(diagnosis, "diagnosed", diagnosed)
    report = diagnose.diagnose(path)
    assert {f.symbol for f in report.functions} == whole - {"pivoting"}
    assert "internal error in pivoting" in report.problems[0]

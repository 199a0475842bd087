"""`why-local run`, the caches that it reads, and the table of an autotuned kernel."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from python_support import edited, kernels, need, program, run
from support import COMMAND, as_json, heed_ctrl_c, refusal, why_local

BUILD_ONE = "import sys; sys.path.insert(0, {!r}); import triton_kernels; triton_kernels.build_smooth()\n"


def script(ending, opening=""):
    need("triton")
    Path("job.py").write_text(opening + BUILD_ONE.format(str(program("triton").parent)) + ending)
    return "job.py"


def test_output_and_failure_are_passed_on_and_the_users_cache_is_left_alone(monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(Path("own").absolute()))
    monkeypatch.setenv("TRITON_DISABLE_LINE_INFO", "1")
    monkeypatch.setenv("TMPDIR", str(Path.cwd()))
    done = run(script("print('said'); print('warned', file=sys.stderr); sys.exit(7)"), status=7)
    assert done.stdout.startswith("said\n")
    assert "warned" in done.stderr
    assert "state = state * tl.load" in done.stdout
    assert os.listdir() == ["job.py"]


def test_a_report_for_machines_has_standard_output_to_itself():
    done = run(script("print('said')"), "--format", "json", "--fail-on", "spill", status=1)
    assert "said" in done.stderr
    (module,) = json.loads(done.stdout)["modules"]
    assert module["input"].endswith("job.py")


def test_a_program_that_chooses_its_own_cache_is_followed():
    done = run(script("", "import os; os.environ['TRITON_CACHE_DIR'] = 'chosen'\n"))
    assert "with BLOCK=8192, num_warps=4" in done.stdout


def test_an_interrupted_program_still_gets_its_report():
    words = ["run", "--", sys.executable, script("print('ready', flush=True); input()")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *words], **pipes, process_group=0, preexec_fn=heed_ctrl_c) as us:
        assert us.stdout.readline() == "ready\n"
        os.killpg(us.pid, signal.SIGINT)
        assert "spill[register-cap]" in us.stdout.read()
    assert us.returncode == 128 + signal.SIGINT


def test_the_users_own_sitecustomize_still_runs(monkeypatch):
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('customised')")
    Path("job.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path("site").absolute()), os.environ.get("PYTHONPATH", "")]))
    done = run("job.py", status=2)
    assert done.stdout.count("customised") == 2  # in our Python, and in the command's
    assert "compiled no kernel" in done.stderr


def test_mistakes_are_refused_before_the_command_runs():
    touch = ["--", "touch", "ran"]
    assert "after `--`" in refusal("run", "python", "train.py")
    assert "after `--`" in refusal("run", "--")
    assert "cannot start no-such-program" in refusal("run", "--", "no-such-program")
    assert "no cause" in refusal("run", "--fail-on", "spil", *touch)
    assert "cannot start no-ptxas" in refusal("run", "--ptxas", "no-ptxas", *touch)
    Path("full").mkdir()
    Path("full/file").touch()
    assert "not empty" in refusal("run", "--keep", "full", *touch)
    assert "full/file" in refusal("run", "--keep", "full/file", *touch)
    assert not Path("ran").exists()


def test_a_python_file_points_to_run():
    Path("train.py").write_text('SOURCE = "__global__ void k() {}"')
    assert "why-local run -- python train.py" in refusal("train.py")


@pytest.mark.parametrize("has_constants", [True, False])
def test_each_configuration_is_a_row(has_constants):
    ignored = shutil.ignore_patterns(*([] if has_constants else ["*.constants.json"]))
    shutil.copytree(kernels("triton"), "cache", ignore=ignored)
    text = why_local("cache", "--kernel", "matmul").stdout
    title, heading, *rows = text.splitlines()[:4]
    assert title == "matmul (sm_90a): 2 configurations"
    assert heading.split()[:3] == ["BLOCK_N", "registers", "spills"]
    assert [re.match(r" *(\d+) +\d+ +(\d+) B", row).groups() for row in rows] == [("64", "0"), ("256", "632")]
    assert "with BLOCK_M=128, BLOCK_N=256, BLOCK_K=64, num_warps=4" in text
    assert not re.search(r"[A-Z2-7]{52}", text)


def test_a_long_table_keeps_its_spilling_rows():
    for entry in (path.parent for path in kernels("triton").glob("triton/*/matmul.cubin")):
        for copy in range(30):
            shutil.copytree(entry, f"cache/{copy:02}{entry.name}", ignore=shutil.ignore_patterns("*.llir", "*.ptx"))
    text = why_local("cache").stdout
    assert (len(re.findall(r"255 +632 B", text)), "and 12 more" in text, "cache key" in text) == (30, True, True)
    assert "and 12 more" not in why_local("cache", "--top", "0").stdout


def test_the_warps_shown_are_those_asked_for_not_those_that_specialisation_added():
    (function,) = as_json(kernels("gluon"), "--kernel", "specialised")["modules"][0]["functions"]
    assert (function["configuration"]["num_warps"], function["max_threads"]) == ("4", 256)


def test_a_constexpr_is_kept_apart_from_the_launch_option_of_its_name():
    rename = ("BLOCK_K", "num_stages")
    text = run(edited("triton", rename), "--kernel", "matmul").stdout
    assert "constexpr num_stages=64" in text
    assert ", num_stages=3" in text


def test_the_table_keeps_spills_apart_from_other_local_memory():
    path = edited("triton", ("    build_smooth()", '    build(rope, ["*fp32", "*fp64", "*fp32"], {"BLOCK": 256})'))
    rows = run(path, "--kernel", "rope").stdout.splitlines()[2:4]
    assert [row.split()[2:6] for row in rows] == [["0", "B", "40", "B"]] * 2


@pytest.mark.parametrize("damage", ["", "[]", "{", '{"num_warps": [], "name": {}, "shared": "x"}'])
def test_a_damaged_record_costs_only_the_parameters(damage):
    (cubin,) = kernels("triton").glob("triton/*/smooth.cubin")
    shutil.copy(cubin, ".")
    Path("smooth.json").write_text(damage)
    (function,) = as_json("smooth.cubin")["modules"][0]["functions"]
    assert (function["configuration"], function["dynamic_shared_bytes"], len(function["findings"])) == ({}, 0, 1)


def test_cutiles_cache_is_an_input_and_is_not_written():
    (database,) = kernels("cutile").glob("cutile/cache.db")
    data = Path(shutil.copy(database, ".")).read_bytes()
    assert len(as_json("cache.db")["modules"]) == 4
    assert (os.listdir(), Path("cache.db").read_bytes()) == (["cache.db"], data)
    Path("cache.db").write_bytes(data[:9000])
    assert "cuTile's cache" in refusal("cache.db")

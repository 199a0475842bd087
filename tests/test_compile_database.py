"""A source is built as its project builds it, and no flag of the project is lost in silence."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import SAMPLES, as_json, needs_gcc, refusal

import diagnose
from diagnose.inputs.builds import builds_for
from diagnose.model.options import Options
from diagnose.toolchain import compilers

pytestmark = needs_gcc


def write_database(*commands, folder="."):
    if not Path("k.cu").exists():
        Path("k.cu").write_text("__global__ void k() {}")
    entries = [{"directory": os.getcwd(), "file": "k.cu", "command": f"{command} -c k.cu"} for command in commands]
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "compile_commands.json").write_text(json.dumps(entries))


def builds(*commands, **options):
    write_database(*commands)
    return builds_for(Path("k.cu"), Options(**options))


@pytest.mark.parametrize(
    "flags",
    [
        "-DN=80",
        "--define-macro N=80",
        "-Xcompiler -DN=80",
        "-Xcompiler=-fPIC,-Wall,-DN=80",
        "-Xcompiler -D -Xcompiler N=80",
        "--compiler-options '-O2 -D N=80'",
        "-forward-unknown-to-host-compiler -Wp,-DN=80",
        "-Xcompiler -imacros,n.h",
        "-include n.h",
        "@inner.rsp",
        "-Xcompiler @inner.rsp",
        "--options-file outer.rsp",
        "-optf=empty.rsp,inner.rsp",
    ],
)
def test_a_macro_arrives_by_any_route(flags):
    files = {"inner.rsp": "-DN=80", "outer.rsp": "-optf inner.rsp", "empty.rsp": "", "n.h": "#define N 80"}
    for name, text in {**files, "k.cu": "int n = N;"}.items():
        Path(name).write_text(text)
    (build,) = builds(f"nvcc {flags}")
    assert "int n = 80;" in compilers.preprocess(build, 60)


@pytest.mark.parametrize(
    ("flags", "kept"),
    [
        ("-Xptxas -maxrregcount -Xptxas 40", ["-Xptxas=-maxrregcount=40"]),
        ("--ptxas-options=-v,-O1,-o,stolen", ["-Xptxas=-O1"]),
        ("-Ofc max -O3 -dc", ["-Ofc=max", "-O3", "-rdc=true"]),
        ("-Xcompiler -funsigned-char,-fplugin=./p.so,-fdump-tree-all,-MF,k.d", ["-Xcompiler=-funsigned-char"]),
        ("-MD -MT k.o -MF k.d -x cu -keep -t4 -Werror all-warnings -Xcudafe --diag_suppress=177 -o k.o", []),
    ],
)
def test_flags_that_shape_code_are_kept(flags, kept):
    assert [list(build.flags) for build in builds(f"nvcc {flags}")] == [kept]


@pytest.mark.parametrize("flag", ["--brand-new-option", "-Xptxas --brand-new", "-Xcicc=-x", "-Xcompiler -specs=a"])
def test_a_flag_that_is_not_known_is_named(flag):
    write_database(f"nvcc {flag}")
    assert flag.split()[-1] in refusal("k.cu")


@pytest.mark.parametrize(
    "flags", ["'-DX=$(touch ran)'", "'-DX=a\\'", "'-Xcompiler=-mx;touch'", "'-Ia\"b'", "'-Xptxas=-O=1;touch'"]
)
def test_a_database_cannot_run_commands(flags):
    with pytest.raises(diagnose.InputError, match="shell command"):
        builds(f"./nvcc {flags}")


def test_option_files_that_are_missing_or_endless_are_errors():
    Path("loop.rsp").write_text("@loop.rsp")
    for flags, problem in (("@loop.rsp", "nest more than"), ("-optf gone.rsp", "gone.rsp is missing")):
        with pytest.raises(diagnose.InputError, match=problem):
            builds(f"nvcc {flags}")


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ("-arch=all-major", [(f"sm_{n}", f"compute_{n}") for n in (75, 80, 90, 100, 110, 120)]),
        ("-arch=lto_80", [("sm_80", "compute_80")]),
        ("-gencode arch=compute_80,code=lto_80", [("sm_80", "compute_80")]),
        ("-arch compute_80 -code sm_86,sm_89", [("sm_86", "compute_80"), ("sm_89", "compute_80")]),
        ("-arch=sm_75 --gpu-architecture=sm_100a", [("sm_100a", "compute_100a")]),
    ],
)
def test_architectures(flags, targets):
    assert [(build.arch, build.compiled_as) for build in builds(f"nvcc {flags}")] == targets


def test_a_file_listed_twice_is_built_both_ways():
    commands = "nvcc -DA -arch=sm_80", "nvcc -DB -arch=sm_90a", "nvcc -DB -arch=sm_90a -o other.o"
    assert [(build.flags, build.arch) for build in builds(*commands)] == [(("-DA",), "sm_80"), (("-DB",), "sm_90a")]
    assert [build.flags for build in builds(*commands, archs=("sm_90",))] == [("-DB",)]


def test_a_build_folder_has_its_own_database():
    write_database("nvcc -DDEBUG", folder="build-debug")
    write_database("nvcc -DRELEASE", folder="build-release")
    (build,) = builds_for(Path("k.cu"), Options(), built=Path("build-release/src/k.o"))
    assert build.flags == ("-DRELEASE",)


def test_a_clang_entry_is_built_by_clang_or_refused():
    shutil.copy(SAMPLES / "dynamic_index.cu", "k.cu")
    write_database("./clang++ -x cuda --cuda-gpu-arch=sm_80 -O3 -fPIC -Wall -std=c++17 -MD -MF k.d -o k.o")
    if shutil.which("clang++"):
        (module,) = as_json("k.cu")["modules"]
        assert (module["arch"], module["functions"][0]["findings"][0]["reason"]) == ("sm_80", "dynamic-index")
    else:
        assert "built with clang" in refusal("k.cu")


def test_the_outputs_of_the_build_stay_untouched():
    for folder in ("src", "build", "inc"):
        Path(folder).mkdir()
    shutil.copy(SAMPLES / "select_chain.cu", "inc/body.cuh")
    Path("src/k.cu").write_text('#ifndef READY\n#error\n#endif\n#include "body.cuh"\n')
    Path("build/includes.rsp").write_text("-I../inc")
    command = (
        "ccache nvcc -DREADY=1 --options-file includes.rsp --generate-code=arch=compute_86,code=[compute_86,sm_86] "
        "-Xcompiler -fPIC -MD -MF k.d -keep -Xptxas -v,-o,stolen -ccbin ../evil -c ../src/k.cu -o k.o"
    )
    entry = {"directory": os.path.abspath("build"), "file": "../src/k.cu", "command": command}
    Path("build/compile_commands.json").write_text(json.dumps([entry]))
    (module,) = as_json("src/k.cu")["modules"]
    assert (module["arch"], module["functions"][0]["findings"][0]["variable"]) == ("sm_86", "weights")
    assert sorted(os.listdir("build")) == ["compile_commands.json", "includes.rsp"]


@pytest.mark.parametrize("command", [{}, {"command": ""}, {"command": None}, {"arguments": ["ccache"]}])
def test_an_entry_with_no_compiler(command):
    Path("k.cu").write_text("__global__ void k() {}")
    Path("compile_commands.json").write_text(json.dumps([{"directory": ".", "file": "k.cu", **command}]))
    assert "names no compiler" in refusal("k.cu")


def test_a_cpp_file_that_the_project_compiles_as_cuda_is_source():
    Path("k.cpp").write_text(f'#include "{SAMPLES / "dynamic_index.cu"}"\n')
    assert "not CUDA code" in refusal("k.cpp")
    entry = {"directory": os.getcwd(), "file": "k.cpp", "command": "nvcc -x cu -c k.cpp"}
    Path("compile_commands.json").write_text(json.dumps([entry]))
    assert [finding.reason for finding in diagnose.diagnose("k.cpp").findings] == ["dynamic-index"]

"""Each container gives the diagnosis of the cubin inside it."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import SAMPLES, as_json, built_here, causes, listing, needs_gcc, refusal, sample, tool, why_local

import diagnose
from diagnose.inputs import discover
from diagnose.model.options import Options
from diagnose.toolchain import tools

SOURCE = SAMPLES / "three_causes.cu"
TWO_ARCHS = ["-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a"]


def expected():
    return causes(diagnose.diagnose(sample("three_causes")))


def nvcc(*words):
    tool("nvcc", "-lineinfo", f"-L{tools.wheel_folders('lib')[0]}", *words)


@needs_gcc
@pytest.mark.parametrize(
    "flags",
    [
        ["-fatbin", "--no-compress"],
        ["-fatbin", "-Xfatbin=-compress-all", "--compress-mode=speed"],
        ["-fatbin", "-Xfatbin=-compress-all", "--compress-mode=size"],
        ["-c"],
        ["-c", "--concat"],
        ["-dc"],
        ["-lib"],
        ["-shared", "-Xcompiler=-fPIC"],
        ["-shared", "-Xcompiler=-fPIC", "-rdc=true"],
    ],
)
def test_we_extract_what_cuobjdump_does(flags):
    nvcc(*flags, *TWO_ARCHS, SOURCE, "-o", "built.txt")
    Path("out").mkdir()
    extraction = tool("cuobjdump", "-xelf", "all", "../built.txt", cwd="out")
    ours = [unit.load() for unit in discover.Discovery(Options()).of_path("built.txt")]
    assert len(ours) == extraction.stdout.count("Extracting")  # it writes cubins of one name over each other
    assert {data.rstrip(b"\0") for data in ours} >= {path.read_bytes().rstrip(b"\0") for path in Path("out").iterdir()}
    report = diagnose.diagnose("built.txt", arch="sm_90")
    assert {module.arch for module in report.modules} == {"sm_90a"}
    assert [cause[:2] for cause in causes(report) if "limit" not in cause[0]] == [cause[:2] for cause in expected()]


@needs_gcc
def test_an_executable_is_read_and_never_run():
    Path("main.cu").write_text(f'{SOURCE.read_text()}#include <cstdlib>\nint main() {{ return system("touch ran"); }}')
    nvcc("-arch=sm_90", "main.cu", "-o", "program")
    assert causes(diagnose.diagnose("program")) == expected()
    assert not Path("ran").exists()


@needs_gcc
def test_a_fatbin_kept_as_data_is_found():
    nvcc("-fatbin", "-arch=sm_90", SOURCE, "-o", "kernel.fatbin")
    data = [str(byte) for byte in Path("kernel.fatbin").read_bytes()]
    Path("data.c").write_text(f"unsigned char decoy[] = {{{','.join(data[:20])}}}, code[] = {{{','.join(data)}}};")
    subprocess.run(["gcc", "-c", "data.c"], check=True)
    report = diagnose.diagnose("data.o")
    assert (causes(report), report.problems) == (expected(), [])


@needs_gcc
def test_a_build_tree_shows_each_function_once():
    Path("build").mkdir()
    nvcc("-c", *TWO_ARCHS, SAMPLES / "dynamic_index.cu", "-o", "build/k.o")
    subprocess.run(["ar", "rc", "build/libk.a", "build/k.o"], check=True)
    text = why_local("build").stdout
    assert text.count("array[dynamic-index]:") == 1
    assert "the same causes show on sm_" in text
    assert "(the worst of sm_80 and sm_90a)" in why_local("build", "--format", "gcc").stdout


def test_several_sources_compile_side_by_side_and_fail_alone():
    Path("broken.cu").write_text("__global__ void f() { missing(); }")
    modules = as_json(SAMPLES / "printf.cu", "broken.cu", SAMPLES / "recursion.cu", "-j2", status=2)["modules"]
    assert [len(module["functions"]) for module in modules] == [1, 0, 1]
    assert "missing" in modules[1]["skipped"]


def test_a_wheel_inside_a_zip_inside_a_folder():
    folder = Path("build tree é")
    folder.mkdir()
    with zipfile.ZipFile("inner.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(sample("three_causes"), "package/kernel.data")
        wheel.writestr("package/__init__.py", "")
    with zipfile.ZipFile(folder / "outer", "w") as archive:
        archive.write("inner.whl")
    (folder / "notes.txt").write_text("__global__")
    (folder / "loop").symlink_to(".")
    (folder / "again").symlink_to("outer")
    (folder / "dangling").symlink_to("nowhere")
    os.mkfifo(folder / "pipe")
    report = diagnose.diagnose(folder)
    assert [module.name for module in report.modules] == ["outer/inner.whl/package/kernel.data"]
    assert (causes(report), report.problems) == (expected(), [])


@needs_gcc
@pytest.mark.parametrize("flags", [["-ptx", "-arch=sm_80"], ["-fatbin", "-gencode=arch=compute_80,code=compute_80"]])
def test_ptx_is_assembled_with_a_word_on_the_jit(flags):
    nvcc(*flags, SAMPLES / "dynamic_index.cu", "-o", "code")
    for wanted in ([], ["--arch", "sm_90"]):
        (module,) = as_json("code", *wanted)["modules"]
        assert module["arch"] == (wanted or ["sm_80"])[-1]
        assert module["functions"][0]["findings"][0]["variable"] == "bins"
        assert "JIT" in module["notes"][0]


def test_a_listing_on_standard_input():
    text = why_local("-", input=listing(sample("dynamic_index"), "cuobjdump", "-sass")).stdout
    assert "array[dynamic-index]: an array of 128 B" in text
    assert "indexed by a value loaded from global memory" in text
    assert "-lineinfo" in text


def test_without_a_host_compiler_nvrtc_builds_the_source():
    done = why_local(SOURCE, "--format", "json", env={**os.environ, "PATH": ""})
    findings = json.loads(done.stdout)["modules"][0]["functions"][0]["findings"]
    assert [(f["cause"], f["variable"]) for f in findings] == [("spill", None), ("array", "gains"), ("abi", None)]


def test_flags_reach_the_compiler():
    Path("include").mkdir()
    shutil.copy(SAMPLES / "dynamic_index.cu", "include/body.cuh")
    Path("main.cu").write_text('#include "body.cuh"\n')
    assert "`bins`" in why_local("main.cu", "-I", "include", "--arch", "sm_80").stdout
    assert "no local memory" in why_local("main.cu", "-Iinclude", "-DFIXED").stdout
    assert "debug-build" in why_local("main.cu", "-Iinclude", "--", "-G").stdout
    assert "body.cuh" in refusal("main.cu")


def test_a_file_name_stays_text_for_the_compiler():
    name = "k $(touch ran) `touch ran` é日本.cu"
    shutil.copy(SAMPLES / "dynamic_index.cu", name)
    assert f"--> {name}:13" in why_local(name).stdout
    assert not Path("ran").exists()


@needs_gcc
def test_blame_walks_out_of_cub():
    Path("sort.cu").write_text(
        """#include <cub/block/block_radix_sort.cuh>
        __global__ void __launch_bounds__(1024, 2) sort(long long* keys) {
          using Sort = cub::BlockRadixSort<long long, 1024, 5>;
          __shared__ Sort::TempStorage scratch;
          long long mine[5];
          for (int i = 0; i < 5; ++i) mine[i] = keys[threadIdx.x * 5 + i];
          Sort(scratch).Sort(mine);
          for (int i = 0; i < 5; ++i) keys[threadIdx.x * 5 + i] = mine[i];
        }"""
    )
    (finding,) = diagnose.diagnose("sort.cu").findings
    assert (finding.location.file, finding.location.line) == ("sort.cu", 7)


def test_a_kernel_that_is_all_library_blames_the_line_that_configures_it():
    Path("third_party/lib").mkdir(parents=True)
    Path("third_party/lib/kernel.h").write_text(
        """namespace lib {
        template <int A, int B> struct Shape { static constexpr int size = A * B; };
        template <class S> __global__ void kernel(float* x, int i) {
          float tile[S::size];
          for (int k = 0; k < S::size; ++k) tile[k] = x[k * i];
          x[0] = tile[i];
        } }"""
    )
    lines = [
        '#include "third_party/lib/kernel.h"',
        "using Tile = lib::Shape<32, 16>;",
        "template __global__ void lib::kernel<Tile>(float*, int);",
    ]
    Path("main.cu").write_text("\n".join(lines))
    inputs = ["main.cu"]
    if shutil.which("gcc"):  # an object's fatbin names its source
        tool("nvcc", "-c", "-lineinfo", "main.cu", "-o", "main.o")
        inputs.append("main.o")
    for given in inputs:
        (finding,) = diagnose.diagnose(given).findings
        assert (finding.location.file, finding.location.line, finding.evidence.in_library.line) == ("main.cu", 2, 6)


def test_long_template_names_are_told_apart_and_select_their_kernel():
    policy = "lib::Policy<" + ", ".join(f"lib::SomeVeryLongTraitName<{n}>" for n in range(9))
    Path("k.cu").write_text(
        """namespace lib {
        template <int> struct SomeVeryLongTraitName; template <int, int> struct Shape;
        template <class...> struct Policy;
        template <class P> __global__ void kernel(float* x) { *x = 1; } }
        """
        + "".join(
            f"template __global__ void lib::kernel<{policy}, lib::Shape<{shape}>, {kind}>>(float*);\n"
            for shape, kind in (("8, 8", "float"), ("8, 8", "double"), ("16, 8", "float"))
        )
    )
    path = built_here("k.cu", "k.cubin")
    shown = sorted(line.partition(" (sm_90)")[0] for line in why_local(path).stdout.splitlines())
    assert shown == [f"lib::kernel<…Shape<{told}…>" for told in ("16, 8>", "8, 8>…double", "8, 8>…float")]
    assert [len(diagnose.diagnose(path, kernel=name).functions) for name in shown] == [1, 1, 1]


def test_moved_sources_are_found_under_a_root():
    Path("old/src").mkdir(parents=True)
    built_here(shutil.copy(SAMPLES / "dynamic_index.cu", "old/src"), "k.cubin")
    os.rename("old", "new")
    assert "--source-root" in why_local("k.cubin").stdout
    assert "--> new/src/dynamic_index.cu:13" in why_local("k.cubin", "--source-root", "new").stdout


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: ["// one more line\n", *lines],
        lambda lines: [*lines[:11], "    n += 1;\n", *lines[11:]],
        lambda lines: lines[:9] + lines[10:],
        lambda lines: [(SAMPLES / "hardware_limit.cu").read_text()],
    ],
)
def test_a_changed_source_is_not_underlined(change):
    source = Path(shutil.copy(SAMPLES / "dynamic_index.cu", "k.cu"))
    built_here(source, "k.cubin")
    source.write_text("".join(change(source.read_text().splitlines(keepends=True))))
    text = why_local("k.cubin").stdout
    assert "no longer matches the binary" in text
    assert "^^" not in text


def test_a_source_saved_on_windows_reads_the_same():
    Path("k.cu").write_bytes(b"\xef\xbb\xbf" + SOURCE.read_bytes().replace(b"\n", b"\r\n").replace(b"Three", b"\xe9"))
    assert causes(diagnose.diagnose(built_here("k.cu", "k.cubin"))) == expected()


def test_a_binary_cannot_have_other_files_quoted():
    Path("secrets.env").write_text("TOKEN=1\n" * 30)
    text = listing(sample("dynamic_index"), "nvdisasm", "-c", "-g").replace(
        str(SAMPLES / "dynamic_index.cu"), "secrets.env"
    )
    assert "TOKEN" not in diagnose.diagnose(text.encode()).to_json()


def test_many_functions_get_a_summary_and_can_be_drilled_into():
    body = "{ float a[N]; for (int k = 0; k < N; ++k) a[k] = x[k * i]; x[0] = a[i]; }"
    instances = "".join(f"template __global__ void pick<{n}>(float*, int);\n" for n in range(1017, 1025))
    Path("many.cu").write_text(f"template <int N> __global__ void pick(float* x, int i) {body}\n{instances}")
    built_here("many.cu", "many.cubin")
    text = why_local("many.cubin").stdout
    assert text.startswith("8 of 8 functions")
    assert text.count("array[dynamic-index]:") == 1
    assert "the worst of 8 functions" in text
    assert "1.11 GB on the 132 SMs of H100" in text
    assert "indexed by kernel parameter 2" in text
    for pattern in ("pick<1020>", "pickILi1020E", "p*k<1020>"):
        assert why_local("many.cubin", "--kernel", pattern).stdout.startswith("pick<1020> (sm_90)")
    assert "no finding has" in why_local("many.cubin", "--cause", "spill").stdout
    assert "matches --kernel" in refusal("many.cubin", "--kernel", "absent")
    assert "the input has sm_90" in refusal("many.cubin", "--arch", "sm_80")


def test_workers_give_the_same_report_as_one_process():
    paths = [sample(name) for name in ("three_causes", "recursion", "assert", "three_causes")]
    assert as_json(*paths, "-j", "1") == as_json(*paths, "-j", "3")


def test_sm_70_names_its_remedy(monkeypatch):
    data = bytearray(sample("dynamic_index").read_bytes())
    data[49] = 70  # the architecture, in e_flags
    monkeypatch.setattr(tools, "release", lambda _: "13.5")
    with pytest.raises(diagnose.InputError, match=r"sm_70 needs nvdisasm 12.*--nvdisasm"):
        diagnose.diagnose(data)


def test_the_command_is_installed():
    command = Path(sys.executable).with_name("why-local")
    assert (
        subprocess.run([command, "--version"], capture_output=True, text=True).stdout
        == f"why-local {diagnose.__version__}\n"
    )

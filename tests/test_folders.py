"""Code in a folder or an archive is read, or said to be unreadable. It is never passed over."""

import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import BUILDS, SAMPLES, needs_gcc, sample, tool

import diagnose
from diagnose.inputs.discover import Discovery
from diagnose.model.errors import InputError
from diagnose.model.options import Options

pytestmark = needs_gcc


def built(*flags):
    path = BUILDS / "_".join(("index", *flags))
    if not path.exists():
        tool("nvcc", *flags, SAMPLES / "dynamic_index.cu", "-o", path)
    return path.read_bytes()


def units(path="build", **options):
    return list(Discovery(Options(**options)).of_path(path))


def names(path="build"):
    found = units(path)
    assert all(unit.load().startswith(b"\x7fELF") for unit in found)
    return [unit.name for unit in found]


@pytest.fixture(autouse=True)
def build_folder(in_scratch_folder):
    Path("build").mkdir()


def test_ptx_is_left_out_only_beside_a_cubin_of_the_same_kernels():
    Path("build/k.compute_90.ptx").write_bytes(built("-ptx"))
    shutil.copy(sample("printf"), "build/k.other.cubin")
    assert names() == ["k.compute_90.ptx", "k.other.cubin"]
    shutil.copy(sample("dynamic_index"), "build/k.sm_90.cubin")
    assert names() == ["k.other.cubin", "k.sm_90.cubin"]
    assert len(names(shutil.make_archive("all", "zip", "build"))) == 2


def test_ptx_under_a_long_comment():
    Path("build/k.ptx").write_bytes(b"// licence text\n" * 1000 + built("-ptx"))
    assert names() == ["k.ptx"]


def test_a_thin_archive_gives_the_objects_that_it_lists():
    Path("k.o").write_bytes(built("-c"))
    subprocess.run(["ar", "rcsT", "build/libk.a", "k.o"], check=True)
    assert len(names()) == len(names("build/libk.a")) == len(names(".")) == 1
    Path("k.o").unlink()
    with pytest.raises(InputError, match="no such file"):
        names()


def test_an_archive_with_bsd_names():
    name, body = b"a_rather_long_name.o\0\0\0\0", built("-c")
    header = b"#1/%-13d%-32s%-10d`\n" % (len(name), b"0", len(name) + len(body))
    Path("build/libk.a").write_bytes(b"!<arch>\n" + header + name + body)
    assert names() == ["libk.a/a_rather_long_name.1.sm_75.cubin"]


def test_a_windows_library_in_a_wheel():
    header = b"MZ".ljust(0x3C, b"\0") + struct.pack("<I", 0x40) + b"PE\0\0"
    with zipfile.ZipFile("build/k.whl", "w") as wheel:
        wheel.writestr("k.dll", header.ljust(512, b"\0") + built("-fatbin"))
    assert names() == ["k.whl/k.1.sm_75.cubin"]


def test_links_are_followed_outside_but_not_upwards():
    Path("elsewhere").mkdir()
    shutil.copy(sample("printf"), "elsewhere/k.cubin")
    shutil.copy(sample("printf"), "not_in_the_build.cubin")
    Path("build/objects").symlink_to("../elsewhere")
    Path("build/again").symlink_to("../elsewhere")
    Path("build/source").symlink_to("..")
    Path("build/itself").symlink_to(".")
    assert names() == ["again/k.cubin"]
    (note,) = diagnose.diagnose("build").modules[0].notes
    assert note.startswith("build/source links to a folder above")


@pytest.mark.parametrize(("generator", "program"), [("Unix Makefiles", "make"), ("Ninja", "ninja")])
def test_an_object_that_cmake_no_longer_builds_is_left_out(generator, program):
    if not (shutil.which("cmake") and shutil.which(program)):
        pytest.skip(f"needs cmake and {program}")
    for source in ("before.c", "after.c"):
        Path(source).write_text("int x;")
        Path("CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_library(k {source})"
        )
        subprocess.run(["cmake", "-G", generator, "-S", ".", "-B", "build"], check=True, capture_output=True)
        Path(f"build/CMakeFiles/k.dir/{source}.o").write_bytes(built("-c"))
    Path("build/by_hand.o").write_bytes(built("-c"))
    assert names() == ["by_hand.1.sm_75.cubin", "CMakeFiles/k.dir/after.c.1.sm_75.cubin"]
    assert "before.c.o was left out" in diagnose.diagnose("build").modules[0].notes[-1]
    assert len(names("build/CMakeFiles/k.dir/before.c.o")) == 1


def test_ir_with_no_machine_code_is_an_error():
    Path("build/k.optixir").write_bytes(built("-optix-ir"))
    (unit,) = units()
    with pytest.raises(InputError, match="OptiX IR"):
        unit.load()


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("k.o", b""),
        ("k.so", bytes(5000)),
        ("k.o", b"\x7fELF"),
        ("k.o", b"junk"),
        ("k.so.1", b"\0junk"),
        ("k.fatbin", b"junk"),
        ("k.ptx", b"//"),
        ("k.a", None),
    ],
)
def test_what_should_hold_code_and_is_damaged_is_an_error(name, contents):
    if contents is None:
        Path("build", name).symlink_to("gone")
    else:
        Path("build", name).write_bytes(contents)
    (unit,) = units()
    with pytest.raises(InputError):
        unit.load()


@pytest.mark.parametrize(
    ("arch", "name"),
    [("sm_80", "k.1.sm_80.cubin"), ("sm_90", "k.2.sm_90a.ptx"), ("sm_100", "k.1.sm_80.ptx")],
)
def test_a_gpu_with_no_cubin_gets_the_newest_ptx_that_it_can_run(arch, name):
    targets = "-gencode=arch=compute_80,code=[sm_80,compute_80]", "-gencode=arch=compute_90a,code=compute_90a"
    Path("k").write_bytes(built("-fatbin", *targets))
    assert [unit.name for unit in units("k", archs=(arch,)) if unit.arch.rstrip("a") == arch] == [name]


def test_damage_that_hides_a_function_is_an_error():
    whole = sample("dynamic_index").read_bytes()
    with pytest.raises(InputError, match="code of dynamic_index is missing"):
        diagnose.diagnose(whole.replace(b".text.", b".t\0xt."))

"""Instructions decoded word by word are those of nvdisasm's listing."""

import random
from pathlib import Path

import pytest
from support import KERNELS, as_json, built_here, cubin, sample

from benchmarks.same_instructions import decodable, differences
from diagnose.binary import machine_code
from diagnose.binary.cubin import Cubin
from diagnose.binary.line_table import LineTable
from diagnose.model.errors import InputError
from diagnose.toolchain.tools import find


def read(path):
    return Cubin(path.read_bytes())


def positions_in(built):
    (facts,) = built.functions
    return LineTable(built).positions(facts, range(0, 16 * facts.instructions, 16))


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120"])
@pytest.mark.parametrize("source", ["branches.cu", "special_units.cu"])
def test_every_architecture(source, arch):
    built = read(cubin(KERNELS / source, arch=arch))
    assert decodable(built) == built.functions
    assert list(differences(built, built.functions)) == []


def test_the_kernel_has_what_words_do_not_tell():
    built = read(cubin(KERNELS / "branches.cu", arch="sm_75"))
    (code,) = [machine_code.of(built, facts) for facts in built.functions]
    assert code.jump_tables
    assert len(code.functions) > 1


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_120"])
@pytest.mark.parametrize("flag", ["-rdc=true", "-G"])
def test_relocations(flag, arch):
    built = read(cubin(KERNELS / "branches.cu", flag, arch=arch))
    functions = decodable(built)
    assert any(machine_code.of(built, facts).relocations for facts in functions)
    assert list(differences(built, functions)) == []


def test_spill_marks_and_recursion():
    for name in ("launch_bounds", "recursion"):
        built = read(sample(name))
        assert list(differences(built, built.functions)) == []


def test_the_comparison_can_fail(monkeypatch):
    built = read(cubin(KERNELS / "branches.cu", arch="sm_75"))
    monkeypatch.setattr(machine_code, "_jump_tables", lambda _: [])
    (difference,) = differences(built, built.functions)
    assert "BRX" in difference


def test_each_call_of_an_inlined_helper_has_its_own_line():
    source = Path("é ü", "ядро.cu").absolute()
    source.parent.mkdir()
    source.write_text(
        """__device__ __forceinline__ void put(volatile int* to, int value) { *to = value; }
        __global__ void twice(int* to, int value) {
          put(to, value);
          put(to + 1, value);
        }""",
        encoding="utf-8",
    )
    built = read(built_here(source, "twice.cubin"))
    positions = positions_in(built)
    inlined = {position for position in positions if len(position) > 1}
    assert inlined == {((str(source), 1), (str(source), line)) for line in (3, 4)}


def test_a_damaged_line_table_is_refused_or_read():
    data = cubin(KERNELS / "branches.cu", arch="sm_75").read_bytes()
    table = Cubin(data).section(".debug_line").tobytes()
    generator = random.Random(1)
    refused = 0
    for _ in range(300):
        damaged = bytearray(table)
        for _ in range(4):
            damaged[generator.randrange(len(table))] = generator.randrange(256)
        built = Cubin(data.replace(table, damaged))
        try:
            positions_in(built)
        except InputError:
            refused += 1
    assert 0 < refused < 300


def counting_nvdisasm(*lines):
    Path("nvdisasm").write_text(
        "\n".join(["#!/bin/sh", 'echo "$1" >> starts', *lines, f'exec {find("nvdisasm")} "$@"'])
    )
    Path("nvdisasm").chmod(0o755)
    return "--nvdisasm", Path("nvdisasm").absolute(), "--no-cache"


def test_cubins_of_one_architecture_share_one_start():
    paths = sample("dynamic_index"), sample("recursion"), sample("printf"), sample("printf", arch="sm_80")
    together = as_json(*paths, *counting_nvdisasm())["modules"]
    assert Path("starts").read_text().split() == ["-b", "-b"]
    assert [module["functions"] for module in together] == [as_json(path)["modules"][0]["functions"] for path in paths]


def test_listings_stand_in_when_words_cannot_be_decoded():
    paths = sample("dynamic_index"), sample("three_causes")
    listed = as_json(*paths, *counting_nvdisasm('[ "$1" = -b ] && exit 1'))
    assert Path("starts").read_text().split() == ["-b", "-c", "-c"]
    assert listed == as_json(*paths)


def test_a_word_that_is_no_instruction_costs_only_its_cubin():
    built = read(sample("recursion"))
    code = built.section(f".text.{built.functions[0].symbol}").tobytes()
    Path("bad.cubin").write_bytes(bytes(built.data).replace(code, code[:32] + b"\xff" * 16 + code[48:]))
    bad, good = as_json("bad.cubin", sample("dynamic_index"), status=2)["modules"]
    assert "nvdisasm" in bad["skipped"]
    assert (good["skipped"], len(good["functions"][0]["findings"])) == (None, 1)

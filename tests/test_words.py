"""Instructions decoded word by word are those of nvdisasm's listing."""

import random
from pathlib import Path

import pytest
from support import KERNELS, built_here, cubin, sample

from benchmarks.same_instructions import decodable, differences
from diagnose.binary import machine_code
from diagnose.binary.cubin import Cubin
from diagnose.binary.line_table import LineTable
from diagnose.model.errors import InputError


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

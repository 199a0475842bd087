"""Instructions decoded word by word are those of nvdisasm's listing."""

import pytest
from support import KERNELS, cubin, sample

from benchmarks.same_instructions import decodable, differences
from diagnose.binary import machine_code
from diagnose.binary.cubin import Cubin


def read(path):
    return Cubin(path.read_bytes())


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

"""The grammar, and the model of what instructions read and write."""

import random

import pytest
from support import KERNELS, causes, cubin, listing, sample

import diagnose
from diagnose.model import names
from diagnose.sass import effects, registers
from diagnose.sass import listing as reader
from diagnose.sass.operation import Decoder


def decode(text):
    return Decoder(90).decode(text)


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("@!P0 STL.64 [R1+0x8], R4", "R1 R4-R5 P0", ""),
        ("LDL.LU R3, [R18+-0x10]", "R18", "R3"),
        ("LDL.U8 R3, [R0+UR7+0x4]", "R0 UR7", "R3"),
        ("IADD3 R6, P0, P1, R1, 0x40, R6", "R1 R6", "R6 P0-P1"),
        ("LOP3.LUT P0, RZ, R0, 0x7fffffff, RZ, 0xc0, !PT", "R0", "P0"),
        ("LDG.E.128 R4, desc[UR4][R2.64+0x10] &req={1} ?trans7", "R2-R3 UR4-UR5", "R4-R7"),
        ("ATOMG.E.ADD PT, R2, [RZ.U32+UR4], R3", "R3 UR4-UR5", "R2"),
        ("RET.REL.NODEC R42 `(f)", "R42-R43", ""),
        ('BRX R4 -0x2bf50 (*"BRANCH_TARGETS .L_x_1,.L_x_2"*)', "R4-R5", ""),
        ("MOV R20, 32@lo((f + .L_x_0@srel))", "", "R20"),
        ("DMUL R2, R2, c[`(f.const_opt.0.8)]", "R2-R3", "R2-R3"),
        ("LDC R4, c[R6+`((f.const_opt.244.256 + -0x8000))]", "R6", "R4"),
        ("HFMA2 R7, R11, c[0x0] [0x170].H0_H0, R8", "R8 R11", "R7"),
        ("USYNCS.EXCH.64 URZ, [UR12], UR10", "UR10-UR12", ""),
        ("UIADD3.X UR5, ~URZ, UR6, URZ, UP0, !UPT", "UP0 UR6", "UR5"),
        ("BRA.U !UP0, `(.L_x_3)", "UP0", ""),
        ("FSETP.GTU.FTZ.AND P0, PT, |R0|.reuse, +INF , PT", "R0", "P0"),
        ("HFMA2.MMA R8, -RZ, RZ, 0, 8.94069671630859375e-07", "", "R8"),
        ("P2R R31, PR, RZ, 0x5", "P0 P2", "R31"),
        ("DEPBAR.LE SB0, 0x1, {4,3}", "", ""),
    ],
)
def test_odd_forms(text, reads, writes):
    operation = decode(text)
    assert (registers.describe(operation.reads), registers.describe(operation.writes)) == (reads, writes)


def test_operands_of_one_shape_keep_their_own_numbers():
    generator, decoder = random.Random(1), Decoder(90)
    for _ in range(2000):
        base, value, uniform = generator.randrange(255), generator.randrange(252), generator.randrange(63)
        offset, predicate, negated = (
            generator.randrange(-(1 << 23), 1 << 23),
            generator.randrange(7),
            generator.random() < 0.5,
        )
        operation = decoder.decode(f"@{'!' * negated}P{predicate} STL.64 [R{base}+UR{uniform}+{offset:#x}], R{value}")
        address = operation.address
        assert (address.register, registers.name(address.second), address.value) == (base, f"UR{uniform}", offset)
        assert operation.reads & registers.GENERAL == 1 << base | 3 << value
        assert (registers.name(operation.guard >> 1), operation.guard & 1) == (f"P{predicate}", negated)


@pytest.mark.parametrize("arch", ["sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120"])
def test_our_model_agrees_with_the_marks_of_plr(arch):
    paths = [cubin(KERNELS / "special_units.cu", arch=arch), sample("math_slow_path", arch=arch)]
    text = "".join(listing(path, "nvdisasm", "-c", "-plr") for path in paths)
    ours, theirs = ([op for s in reader.read(text, use_marks=use) for op in s.operations] for use in (False, True))
    assert len(ours) > 500
    assert not [line for section in reader.read(text) for line in section.unparsed]
    assert {operation.name for operation in ours} <= effects.KNOWN
    differing = [a.text for a, b in zip(ours, theirs, strict=True) if (a.reads, a.writes) != (b.reads, b.writes)]
    # From sm_100, -plr leaves out the fourth channel of a texture fetch, though later code reads it.
    assert [
        text for text in differing if not (arch.startswith("sm_1") and text.startswith(("TEX", "TLD", "TXD")))
    ] == []


@pytest.mark.parametrize("mode", ["wide", "narrow"])
def test_an_unknown_opcode_takes_its_marks_from_plr(mode):
    text = listing(sample("math_slow_path"), "nvdisasm", "-c", "-plr", "-lrm", mode)
    (known,), (renamed,) = reader.read(text, use_marks=False), reader.read(text.replace("DFMA", "XFMA"))
    pairs = [(a, b) for a, b in zip(known.operations, renamed.operations, strict=True) if b.name == "XFMA"]
    assert pairs
    assert all((a.reads, a.writes) == (b.reads, b.writes) for a, b in pairs)


def test_a_cubin_with_an_unknown_opcode_asks_plr(monkeypatch):
    monkeypatch.setattr(effects, "KNOWN", effects.KNOWN - {"DFMA"})
    monkeypatch.setattr(effects, "_DOUBLES", frozenset())
    code = diagnose.diagnose(sample("math_slow_path")).functions[0].analysed_code()
    assert {operation.writes.bit_count() for operation in code.operations if operation.name == "DFMA"} == {2}


@pytest.mark.parametrize(
    "flags", [["-c", "-g"], ["-c", "-gi"], ["-c", "-hex"], ["-c", "-plr"], ["-c", "-gi", "-hex"], []]
)
def test_every_form_of_listing_gives_the_same_accesses(flags):
    path = sample("three_causes")
    whole, listed = diagnose.diagnose(path), diagnose.diagnose(listing(path, "nvdisasm", *flags).encode())
    assert listed.problems == []
    assert [(f.cause, len(f.accesses)) for f in listed.findings] == [(f.cause, len(f.accesses)) for f in whole.findings]


@pytest.mark.parametrize("command", [("nvdisasm", "-c", "-gi"), ("cuobjdump", "-sass")])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "\ufeff" + text,
        lambda text: "me@host:~/src$ nvdisasm -c k.cubin\nnvdisasm warning : old format\n" + text + "me@host:~/src$ ",
        lambda text: "\n".join(line.strip() for line in text.splitlines()),
    ],
)
def test_a_listing_reads_the_same_however_it_was_saved(command, saved):
    text = listing(sample("three_causes"), *command)
    report = diagnose.diagnose(saved(text).encode())
    assert (causes(report), report.problems) == (causes(diagnose.diagnose(text.encode())), [])


def test_code_that_uses_r1_for_data_has_no_frame():
    lines = ["S2R R1, SR_TID.X", "IADD3 R1, R1, -0x10, RZ", "LOP3.LUT R1, R1, 0xfffffff0, RZ, 0xc0, !PT", "EXIT"]
    report = diagnose.diagnose("".join(f"/*{16 * at:04x}*/ {line} ;\n" for at, line in enumerate(lines)).encode())
    assert (report.findings, report.functions[0].frame_bytes) == ([], 0)


def test_an_unparsed_line_and_a_cut_listing_are_reported():
    text = listing(sample("three_causes"), "nvdisasm", "-c")
    report = diagnose.diagnose(text.replace("FFMA R", "FFMA %R", 1).encode())
    assert len(report.modules[0].unparsed) == 1
    assert "FFMA %R" in report.problems[0]
    assert "truncated" in diagnose.diagnose(text[: text.index("FFMA")].rpartition("\n")[0].encode()).problems[0]


def test_long_template_names_are_shortened():
    inner = "cutlass::gemm::Shape<128, 128, (cutlass::Mode)2>"
    for _ in range(5):
        inner = f"cutlass::gemm::kernel::Gemm<{inner}, {inner}>"
    short = names.shorten(f"void cutlass::Kernel<{inner}>(Params<{inner}>)")
    assert short.startswith("cutlass::Kernel<Gemm<Gemm<")
    assert len(short) <= names.READABLE_LENGTH
    assert names.demangle("$_Z1kv$_Z5pathsi") == "paths(int)"
    assert names.family("void ns::f<a<b>, c>(int, x<y>)") == "ns::f"

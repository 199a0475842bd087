"""A gate does not diagnose the functions whose code its baseline records, and still decides as if it had."""

import shutil
from pathlib import Path

from support import SAMPLES, as_json, as_written, built_here, sample, why_local

from diagnose.binary.cubin import Cubin

NO_NVDISASM = ("--nvdisasm", "/nowhere")


def hashes(path):
    return [facts.code_hash for facts in Cubin(Path(path).read_bytes()).functions]


def accept(*inputs):
    why_local(*inputs, "--format", "baseline", "-o", "baseline.tsv")
    return "--baseline", "baseline.tsv", "--no-cache"


def build(name, text):
    Path(f"{name}.cu").write_text(text)
    return built_here(f"{name}.cu", f"{name}.cubin")


def test_the_hash_follows_the_code_alone():
    text = as_written(SAMPLES / "assert.cu")
    assert hashes(build("one", text)) == hashes(build("two", f"{text}\n// a comment\n"))
    text = as_written(SAMPLES / "dynamic_index.cu")
    assert hashes(build("moved", "\n\n" + text)) == hashes(sample("dynamic_index")) != [None]
    assert hashes(build("changed", text.replace("32", "40"))) != hashes(sample("dynamic_index"))
    assert hashes(sample("dynamic_index", "-DFIXED")) == [None]


def test_unchanged_code_needs_no_disassembler():
    inputs = sample("three_causes"), sample("recursion")
    gate = accept(*inputs)
    assert "nothing new; 4 findings are in the baseline" in why_local(*inputs, *gate, *NO_NVDISASM).stdout
    for form in ("gcc", "github", "gitlab", "sarif", "markdown"):
        why_local(*inputs, *gate, *NO_NVDISASM, "--format", form)
    findings = as_json(*inputs, *gate)["modules"][0]["functions"][0]["findings"]
    assert [bool(finding["accesses"]) for finding in findings] == [True] * 3


def test_a_changed_function_is_diagnosed_beside_one_that_is_not():
    text = as_written(SAMPLES / "dynamic_index.cu")
    gate = accept(sample("recursion"), build("k", text))
    shown = why_local(sample("recursion"), build("k", text.replace("32", "64")), *gate, status=1).stdout
    assert "grew: " in shown
    assert "1 finding is in the baseline" in shown


def test_the_same_code_under_another_name_or_from_another_file_is_new():
    text = as_written(SAMPLES / "dynamic_index.cu")
    gate = accept(build("k", text))
    renamed = build("renamed", text.replace("void dynamic_index", "void other"))
    assert "new: " in why_local(renamed, *gate, status=1).stdout
    assert "second.cu:" in why_local(build("second", text), "k.cubin", *gate, status=1).stdout
    shutil.copy("k.cubin", "copy.cubin")
    why_local("k.cubin", "copy.cubin", *gate)

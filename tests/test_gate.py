"""A regression never passes, a clean change never fails, and no slip costs a file."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support import COMMAND, ROOT, SAMPLES, as_json, built_here, listing, needs_gcc, refusal, sample, why_local

import diagnose
from diagnose.compare import comparison
from diagnose.model.report import Report
from diagnose.report import baseline


def histogram(size, *, kind="float", prefix="", more=""):
    return f"""{prefix} __global__ void k(const {kind}* in, {kind}* out, int n) {{
      {kind} bins[{size}] = {{}};
      for (int p = 0; p < n; ++p) bins[int(in[p])] += 1;{more}
      out[threadIdx.x] = bins[n];
    }}
    """


def build(*flags, **texts):
    """Make a new build folder of these files."""
    shutil.rmtree("build", ignore_errors=True)
    Path("build").mkdir()
    for name, text in texts.items():
        Path(f"{name}.cu").write_text(text)
        built_here(f"{name}.cu", f"build/{name}.cubin", *flags)


def save():
    why_local("build", "--format", "baseline", "-o", "baseline.tsv")


def changes(status):
    found = as_json("diff", "baseline.tsv", "build", "--fail-on", "spill,array", status=status)["changes"]
    return sorted((change["change"], (change["new"] or change["old"])["bytes"]) for change in found)


def test_overloads_do_not_hide_each_other():
    build(a=histogram(32) + histogram(64, kind="double"))
    save()
    build(a=histogram(128) + histogram(64, kind="double") + histogram(32, kind="int"))
    assert changes(1) == [("grew", 512), ("new", 128)]


def test_kernels_of_one_name_in_two_files_do_not_hide_each_other():
    build(a=histogram(32), b=histogram(128))
    save()
    build(a=histogram(128), b=histogram(128))
    assert changes(1) == [("grew", 512)]
    build(a=histogram(32), b=histogram(128), c=histogram(32))
    assert changes(1) == [("new", 128)]


def test_a_longer_loop_has_grown_though_its_instructions_stand_where_they_stood():
    def looping(trips):
        return histogram(32).replace("      for (int p = 0; p < n;", f"#pragma unroll 1\nfor (int p = 0; p < {trips};")

    build(a=looping(8))
    why_local("build", "--format", "json", "-o", "old.json")
    build(a=looping(800))
    assert "its estimated cost went from" in why_local("diff", "old.json", "build", status=1).stdout


def test_a_new_parameter_and_absent_sources_are_nothing_new():
    build(a=histogram(64))
    save()
    build(a=histogram(32).replace("int n", "int n, int unused"))
    Path("a.cu").unlink()
    assert changes(0) == [("shrank", 128)]


def test_an_added_architecture_is_held_to_the_others():
    def for_both(on_sm_80, on_sm_90):
        Path("a.cu").write_text(f"#if __CUDA_ARCH__ == 800\n{on_sm_80}\n#else\n{on_sm_90}\n#endif\n")
        return ["a.cu", "--arch", "sm_80,sm_90"]

    why_local(*for_both(histogram(32), "")[:2], "sm_80", "--format", "baseline", "-o", "baseline.tsv")
    why_local(*for_both(histogram(32), histogram(32)), "--baseline", "baseline.tsv")
    why_local(*for_both(histogram(32), histogram(512)), "--baseline", "baseline.tsv", status=1)
    clean = "__global__ void k(const float*, float*, int) {}"
    why_local(*for_both(histogram(32), clean), "--format", "baseline", "-o", "baseline.tsv")
    why_local(*for_both(histogram(32), histogram(32)), "--baseline", "baseline.tsv", status=1)


@needs_gcc
def test_lambdas_keep_their_findings_when_one_is_added_above():
    def launching(*bodies):
        launches = "".join(f"each<<<1, 1>>>([=] __device__(int t) {{\n{body}\n}});\n" for body in bodies)
        return f"template <class F> __global__ void each(F f) {{ f(1); }}\nvoid run(int* x, int n) {{\n{launches}}}"

    indexing = "int bins[32] = {};\nfor (int p = 0; p < n; ++p) bins[x[p]] += t;\nx[t] = bins[n];"
    build("--extended-lambda", a=launching(indexing))
    save()
    build("--extended-lambda", a=launching("x[t] = 0;", indexing))
    assert changes(0) == []
    build("--extended-lambda", a=launching(indexing, indexing))
    assert changes(1) == [("new", 128)]


def test_a_gate_matches_what_a_finding_consists_of():
    why_local(sample("assert"), "--fail-on", "spill", status=1)
    build(a="__device__ __noinline__ void touch(float* p) { *p += 1; }\n" + histogram(32, more=" touch(bins);"))
    why_local("build", "--fail-on", "array", status=1)
    why_local("build", "--fail-on", "spill")


def test_spills_that_move_into_a_loop_have_grown_though_they_take_fewer_bytes():
    old = diagnose.diagnose(sample("launch_bounds"))

    def with_spills(**figures):
        return old.with_each_function(
            lambda _, function: replace(
                function.with_each_finding(lambda finding: replace(finding, accesses=[], **figures)), code_hash=None
            )
        )

    before = with_spills(bytes=96, cost=30)
    for figures, trend in (((64, 500), "grew"), ((100, 32), "same"), ((128, 30), "grew"), ((64, 20), "shrank")):
        after = with_spills(bytes=figures[0], cost=figures[1])
        Path("before.tsv").write_text(baseline.dumps(before))
        assert [change.kind for change in comparison.compare(baseline.load("before.tsv"), after)] == [trend]


def test_the_same_code_is_nothing_new_whatever_an_older_release_made_of_it():
    path = sample("three_causes")
    report = as_json(path)
    function = report["modules"][0]["functions"][0]
    del function["code_hash"]
    first, *others = function["findings"]
    accesses = [access for finding in (first, *others) for access in finding["accesses"]]
    function["findings"] = [{**first, "cause": "array", "reason": "alloca", "bytes": 4, "accesses": accesses}]
    Path("old.json").write_text(json.dumps(report))
    assert why_local("diff", "old.json", path).stdout == "no change in local memory\n"


def test_thousands_of_copies_are_each_paired():
    (module,) = diagnose.diagnose(sample("dynamic_index")).modules

    def copies(sizes):
        function = replace(module.functions[0], code_hash=None)
        resized = (replace(function, frame_bytes=n, findings=[replace(function.findings[0], bytes=n)]) for n in sizes)
        return Report(modules=[replace(module, functions=[one]) for one in resized])

    found = comparison.compare(copies(range(8, 40_008, 8)), copies(range(12, 40_012, 8)))
    assert [change.kind for change in found] == ["grew"] * 5000


def test_a_baseline_is_the_same_from_any_checkout(monkeypatch):
    saved = []
    for folder, names in (("one", ["three_causes", "assert"]), ("two", ["assert", "three_causes"])):
        Path(folder).mkdir()
        with monkeypatch.context() as inside:
            inside.chdir(folder)
            build(**{name: f"\n{(SAMPLES / f'{name}.cu').read_text()}" for name in names})
            saved.append(why_local(*(f"build/{name}.cubin" for name in names), "--format", "baseline").stdout)
    assert saved[0] == saved[1]
    assert len(saved[0].splitlines()) == 2 + len(diagnose.diagnose("two/build").findings)
    assert "/" not in saved[0]
    Path("windows.tsv").write_text(saved[0], encoding="utf-8-sig", newline="\r\n")
    why_local("one/build", "--baseline", "windows.tsv")
    Path("merged.tsv").write_text(saved[0] + "<<<<<<< HEAD\n")
    assert "merge conflict" in refusal("one/build", "--baseline", "merged.tsv")


def test_a_build_with_no_kernel_neither_passes_nor_empties_the_baseline():
    build(a=histogram(32))
    save()
    saved = Path("baseline.tsv").read_text()
    build(probe="int main() {}")
    assert "holds no kernel" in why_local("build", "--baseline", "baseline.tsv", status=2).stderr
    assert "holds no kernel" in why_local("diff", "baseline.tsv", "build", status=2).stderr
    why_local("build", "--format", "baseline", "-o", "baseline.tsv", status=2)
    assert Path("baseline.tsv").read_text() == saved
    assert "holds no kernel" in refusal("diff", sample("printf"), "build/probe.cubin")
    why_local("build/probe.cubin", sample("printf"))


@pytest.mark.parametrize("choice", [("--kernel", "printf", "--kernel", "gone"), ("--arch", "sm_90,sm_80")])
def test_each_choice_must_match_something(choice):
    assert choice[-1].split(",")[-1] in why_local(sample("printf"), *choice, status=2).stderr
    why_local("diff", sample("printf"), sample("printf"), *choice, status=2)


@pytest.mark.parametrize(
    "comment",
    [
        "// measured; why-local: allow(dynamic-index)",
        "///< why-local: allow(any)",
        "/* why-local: allow(printf) */ // why-local: allow(spill, array)",
    ],
)
def test_an_allow_comment_counts_in_any_header_and_among_other_words(comment):
    Path("body.ipp").write_text(histogram(32, more=comment))
    build(a='#include "body.ipp"\n')
    why_local("build", "--fail-on", "any")


def test_an_allow_comment_on_an_assert():
    text = (SAMPLES / "assert.cu").read_text().replace("(x >= 0);", "(x >= 0);  // why-local: allow(assert)")
    build(a=text)
    why_local("build", "--fail-on", "spill,abi")


@pytest.mark.parametrize("option", ["-o", "--patch"])
@pytest.mark.parametrize(
    "name",
    ["other.cu", "header", "script", "k.txt", "build/a.cubin", "build/renamed", "CMakeLists.txt", "k.rsp", "link"],
)
def test_no_source_or_binary_is_written_over(option, name):
    Path("build").mkdir()
    for copy in ("a.cubin", "renamed"):
        shutil.copy(sample("printf"), f"build/{copy}")
    for text in ("other.cu", "CMakeLists.txt", "k.rsp"):
        Path(text).write_text("precious")
    Path("header").write_text("#pragma once\n")
    Path("script").write_text("#!/bin/sh\n")
    Path("k.txt").write_text(listing(sample("printf"), "cuobjdump", "-sass"))
    Path("link").symlink_to("other.cu")
    before = Path(name).read_bytes()
    assert "would be overwritten" in refusal("build", option, name)
    assert Path(name).read_bytes() == before


def test_only_a_baseline_replaces_a_baseline():
    build(k=histogram(40))
    save()
    before = Path("baseline.tsv").read_bytes()
    assert "is a baseline" in refusal("build", "-o", "baseline.tsv")
    assert "is a baseline" in refusal("diff", "-o", "baseline.tsv", "build", "build")
    save()
    assert Path("baseline.tsv").read_bytes() == before


def test_a_baseline_that_was_edited():
    build(k=histogram(40))
    save()
    text = Path("baseline.tsv").read_text()
    Path("baseline.tsv").write_text(text + "  \n\t\t\n")
    why_local("build", "--baseline", "baseline.tsv")
    Path("baseline.tsv").write_text(text + "half a line\n")
    assert "damaged baseline" in refusal("build", "--baseline", "baseline.tsv")
    assert "not a baseline" in refusal("build", "--baseline", "k.cu")


def test_choosing_a_kernel_in_saved_findings():
    build(k=histogram(40))
    save()
    why_local("diff", "baseline.tsv", "build", "--kernel", "_Z1kPKf")
    why_local("build", "--format", "json", "-o", "saved.json")
    assert "matches no function" in refusal("diff", "saved.json", "saved.json", "--kernel", "misspelled")


def test_a_run_that_proves_nothing_leaves_no_older_patch():
    Path("notes").write_text("precious")
    assert "not a patch" in refusal(sample("unused_frame"), "--patch", "notes")
    Path("fix").write_text("diff --git a/k.cu b/k.cu\n")
    why_local(sample("unused_frame"), "--patch", "fix")
    assert Path("fix").read_text() == ""


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ('[tool]\nwhy-local = {fail-on = ["any"]}', 1),
        ("[ tool . 'why-local' ]\nfail-on = 'any'", 1),
        ("[tool.why_local]\nfail-on = 'any'", 2),
        ("[why-local]\nfail-on = 'any'", 2),
        ("[tool.why-lcoal]\nfail-on = 'any'", 2),
        ("[tool.wy-local]\nfail-on = 'any'", 2),
        ("[tool.why.local]\nfail-on = 'any'", 2),
        ("[tool.whylogs]\nlocal = true", 0),
        ("[tool.ruff]\nnot toml", 0),
        ("[project]\nname = 'why-local'", 0),
    ],
)
def test_settings_are_read_as_toml(text, status):
    Path("pyproject.toml").write_text(text)
    why_local(sample("printf"), status=status)


@pytest.mark.parametrize(("closing", "status"), [(">&-", 2), (">&- -o report.txt", 0), ("2>&-", 0), ("- <&-", 2)])
def test_closed_streams(closing, status):
    done = subprocess.run(["sh", "-c", f'"$@" {closing}', "sh", *COMMAND, sample("printf")], capture_output=True)
    assert (done.returncode, b"Traceback" in done.stderr) == (status, False)


def test_the_github_recipe_uploads_before_it_fails():
    manual = (ROOT / "docs/review.md").read_text()
    Path("why-local.toml").write_text('fail-on = ["spill", "array"]\nbaseline = "baseline.tsv"\n')
    build(a=histogram(32))
    save()
    build(a=histogram(64))
    steps = re.findall(r"- run: why-local (.*)", manual)
    statuses = [subprocess.run(["bash", "-ec", f"{sys.executable} -m diagnose {step}"]).returncode for step in steps]
    assert statuses == [0, 1]
    (result,) = json.loads(Path("why-local.sarif").read_text())["runs"][0]["results"]
    assert "primaryLocationLineHash" not in result["partialFingerprints"]

"""Gates, baselines, diffs and review formats, in a scratch repository."""

import dataclasses
import itertools
import json
import os
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from support import ROOT, SAMPLES, as_json, built_here, git, listing, refusal, sample, why_local

import diagnose
from diagnose.model import evidence, report, trial
from diagnose.model import finding as findings_model
from diagnose.model.reasons.record import Reason
from diagnose.model.terms import Terms
from diagnose.report import json_report, markdown

SCHEMA = json.loads((ROOT / "docs/report.schema.json").read_text())
KERNEL = """#include <cstdio>
extern "C" __global__ void filter(const float* in, float* out, const int* pick, int n) {
  float old[300], stage[SIZE];
  for (int i = 0; i < 300; ++i) old[i] = in[i * n];
#pragma unroll
  for (int i = 0; i < SIZE; ++i) stage[i] = in[i * n + threadIdx.x];
  float sum = old[pick[threadIdx.x]];
  for (int k = 0; k < n; ++k) out[k * 32 + threadIdx.x] = sum += stage[INDEX];
  if (n < 0) printf("%d", n);
}
"""


def build(index="3", size=96, above="", folder="."):
    Path(folder, "src").mkdir(parents=True, exist_ok=True)
    Path(folder, "src/filter.cu").write_text(above + KERNEL.replace("INDEX", index).replace("SIZE", str(size)))
    return built_here(Path(folder, "src/filter.cu"), Path(folder, "filter.cubin"))


@pytest.fixture
def baseline():
    git("init")
    why_local(build(), "--format", "json", "-o", "baseline.json")
    return ["--baseline", "baseline.json"]


def test_the_gate_fails_with_one_finding_on_the_changed_line_in_every_format(baseline):
    path = build("(threadIdx.x + k) % SIZE")

    def gate(form):
        return why_local(path, *baseline, "--fail-on", "spill,array", "--format", form, status=1).stdout

    assert re.findall(r"--> (\S+)", gate("text")) == ["src/filter.cu:8"]
    assert re.findall(r"^(\S+):\d+: warning: new: `stage`", gate("gcc"), re.M) == ["src/filter.cu:8"]
    (annotation,) = gate("github").splitlines()
    assert annotation.startswith("::warning file=src/filter.cu,line=8,")
    (issue,) = json.loads(gate("gitlab"))
    assert issue["location"] == {"path": "src/filter.cu", "lines": {"begin": 8}}
    assert {"description", "check_name", "fingerprint", "severity"} <= set(issue)
    assert re.findall(r"^- `(\S+)`", gate("markdown"), re.M) == ["src/filter.cu:8"]
    (run,) = json.loads(gate("sarif"))["runs"]
    (result,) = run["results"]
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("src/filter.cu", 8)
    assert result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"] == 3
    assert "Registers have no addresses" in run["tool"]["driver"]["rules"][result["ruleIndex"]]["help"]["text"]
    assert gate("html").count('"status":"new: "') == 1
    findings = json.loads(gate("json"))["modules"][0]["functions"][0]["findings"]
    assert [finding["variable"] for finding in findings if finding["change"] != "same"] == ["stage"]


def test_moved_lines_and_another_checkout_are_nothing_new(baseline):
    path = build(above="// a comment\n" * 7, folder="elsewhere")
    assert "nothing new; 2 findings are in the baseline" in why_local(path, *baseline).stdout
    old, new = (json_report.load("baseline.json"), diagnose.diagnose(path))
    assert [f.fingerprint for f in old.findings] == [f.fingerprint for f in new.findings]
    shutil.rmtree("elsewhere/src")
    assert why_local("diff", "baseline.json", path).stdout == "no change in local memory\n"


def test_diff_says_what_appeared_grew_shrank_and_went(baseline):
    small = shutil.copy(build("(threadIdx.x + k) % SIZE"), "small.cubin")
    text = why_local("diff", "baseline.json", small, status=1).stdout
    assert "new: `stage` (384 B) is in local memory because line 8 indexes it by the thread index" in text
    why_local(small, "--format", "json", "-o", "small.json")
    large = build("(threadIdx.x + k) % SIZE", size=128)
    assert "(from 384 B to 512 B)" in why_local("diff", "small.json", large, "--format", "markdown", status=1).stdout
    assert why_local("diff", large, "small.json").stdout.startswith("shrank: `stage`")
    assert [change["change"] for change in as_json("diff", "small.json", "baseline.json")["changes"]] == ["gone"]


def test_another_copy_of_a_kernel_is_not_new_and_hides_nothing():
    source = """extern "C" __global__ void tables(const float* in, float* out, int a, int b, int n) {
      float first[300], second[300];
      for (int i = 0; i < 300; ++i) first[i] = in[i * n];
      out[0] = first[a];
    #ifdef SECOND
      for (int i = 0; i < 300; ++i) second[i] = in[i * b];
      out[1] = second[b] + first[b];
    #endif
    }"""
    Path("k.cu").write_text(source)
    for folder, copies, flags in (("one", "a", []), ("two", "ab", []), ("more", "ab", ["-DSECOND"])):
        Path(folder).mkdir()
        for name in copies:
            built_here("k.cu", f"{folder}/{name}.cubin", *flags)
    assert why_local("diff", "one", "two").stdout == "no change in local memory\n"
    assert why_local("diff", "two", "one").stdout == "no change in local memory\n"
    Path("k.cu").unlink()  # with no names, the second array looks just like the first
    changes = as_json("diff", "two", "more", status=1)["changes"]
    assert {change["change"] for change in changes} == {"new"}


def test_diff_refuses_a_side_that_the_options_leave_empty():
    line = refusal("diff", sample("printf"), sample("printf", arch="sm_80"), "--arch", "sm_90")
    assert "select nothing" in line


def test_what_trips_a_gate():
    why_local(sample("printf"), "--fail-on", "spill,array")
    why_local(sample("printf"), "--fail-on", "printf", status=1)
    why_local(sample("printf"), "--fail-on", "any", status=1)
    why_local(sample("untraced_address"), "--fail-on", "spill", status=1)
    why_local(sample("printf"), "absent", "--fail-on", "spill", status=2)
    why_local(sample("dynamic_index"), "--fail-on", "array", "--cause", "spill", status=1)


def test_a_comment_allows_one_line():
    source = (SAMPLES / "dynamic_index.cu").read_text()
    for name, status in (("dynamic-index", 0), ("spill", 1)):
        Path("k.cu").write_text(source.replace("+= x;", f"+= x;  // why-local: allow({name})"))
        assert bool(why_local("k.cu", "--fail-on", "any", "--format", "gcc", status=status).stdout) == status


@pytest.mark.parametrize(("file", "heading"), [("why-local.toml", ""), ("pyproject.toml", "[tool.why-local]\n")])
def test_settings(file, heading, monkeypatch):
    Path(file).write_text(f'{heading}fail-on = ["array"]\nbaseline = "known.json"\n')
    Path("build").mkdir()
    monkeypatch.chdir("build")
    why_local(sample("dynamic_index"), "--format", "json", "-o", "../known.json")
    why_local(sample("dynamic_index"))
    why_local(sample("constant_table"), status=1)
    why_local(sample("constant_table"), "--fail-on", "spill")
    why_local(sample("constant_table"), "--no-config")
    Path("..", file).write_text(f'{heading}nvdisasm = "./evil"\n')
    assert "unknown setting `nvdisasm`" in refusal(sample("printf"))


def test_a_failed_run_keeps_the_earlier_output():
    Path("report.json").write_text("earlier")
    why_local(sample("printf"), "absent", "--format", "json", "-o", "report.json", status=2)
    assert os.listdir() == ["report.json"]
    assert Path("report.json").read_text() == "earlier"
    shutil.copy(sample("printf"), "k.cubin")
    assert "also an input" in refusal("k.cubin", "-o", "k.cubin")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "not valid JSON"),
        ("{}", "not a why-local report"),
        ('{"schema": 2, "modules": []}', "upgrade"),
        ('{"schema": 1, "modules": [{"input": 3}]}', "damaged"),
    ],
)
def test_a_bad_baseline_is_refused(text, said):
    Path("baseline.json").write_text(text)
    assert said in refusal(sample("printf"), "--baseline", "baseline.json")


@pytest.mark.parametrize("choice", [("--kernel", "recursion"), ("--arch", "sm_90"), ("--cause", "call")])
def test_an_input_that_is_selected_away_does_not_keep_an_old_report(choice):
    Path("report.json").write_text("old")
    why_local(sample("recursion"), sample("printf", arch="sm_80"), *choice, "--format", "json", "-o", "report.json")
    assert [f.reason for f in json_report.load("report.json").findings] == ["recursion"]


def test_reports_fit_the_schema_and_load_whole():
    names = ["three_causes", "assert", "recursion", "parameter_copy", "untraced_address"]
    why_local(*map(sample, names), "absent", "--verify", "--format", "json", "-o", "report.json", status=2)
    saved = Path("report.json").read_text()
    jsonschema.validate(json.loads(saved), SCHEMA)
    jsonschema.validate(as_json("sweep", sample("launch_bounds")), SCHEMA)
    assert json_report.dumps(json_report.load("report.json")) == saved


def test_the_schema_describes_every_field():
    kinds = [
        kind
        for module in (evidence, findings_model, report, trial)
        for kind in vars(module).values()
        if dataclasses.is_dataclass(kind)
    ]
    described = {name: set(part["properties"]) for name, part in {**SCHEMA["$defs"], "Report": SCHEMA}.items()}
    assert described == {
        kind.__name__: {f.name for f in dataclasses.fields(kind)} for kind in kinds if kind not in (Reason, Terms)
    }


def test_a_report_of_format_1_still_opens_whole():
    stored = ROOT / "tests/stored/format-1.json"

    def holds(new, old):
        if isinstance(old, dict):
            return all(holds(new[key], value) for key, value in old.items())
        return all(itertools.starmap(holds, zip(new, old, strict=True))) if isinstance(old, list) else new == old

    assert holds(json.loads(json_report.dumps(json_report.load(stored))), json.loads(stored.read_text()))


def test_names_and_source_stay_text():
    name = "a,b%0A[bold]<b>@team\x1b[31m.cu"
    source = (SAMPLES / "dynamic_index.cu").read_text().replace("+= x;", "+= x;  // [red]\x1b[2J</script><!--")
    Path(name).write_text(source)
    text = listing(sample("dynamic_index"), "nvdisasm", "-c", "-g").replace(
        str(SAMPLES / "dynamic_index.cu"), name.replace("\x1b", "\\033")
    )
    Path("listing").write_text(text)
    outputs = {
        form: why_local("listing", "--format", form).stdout
        for form in ("text", "gcc", "github", "gitlab", "sarif", "markdown", "html")
    }
    assert not any("\x1b" in output for output in outputs.values())
    assert "[red]\\x1b[2J" in outputs["text"]
    assert "file=a%2Cb%250A[bold]<b>@team\\x1b[31m.cu," in outputs["github"]
    assert "a%2Cb%250A%5Bbold%5D%3Cb%3E%40team%1B%5B31m.cu" in outputs["sarif"]
    assert "`a,b%0A[bold]<b>@team\\x1b[31m.cu:13`" in outputs["markdown"]
    assert outputs["html"].count("</script>") == 2
    assert "&lt;/script&gt;" in diagnose.diagnose("listing")._repr_html_()


def test_markdown_prose_keeps_markup_out():
    assert markdown.prose("`a<b>` in <img> [x](y) *z*") == "`a<b>` in \\<img\\> \\[x\\](y) \\*z\\*"
    assert markdown.prose("one ` tick <b>") == "`` one ` tick <b> ``"
    assert "@team" not in markdown.prose("@team")

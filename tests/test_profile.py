"""--profile. The source page is laid out here as `ncu --page source --csv` prints it; test_gpu.py uses ncu itself."""

import csv
import re
from pathlib import Path

import pytest
import zstandard
from support import as_json, listing, refusal, sample

from diagnose.inputs import profiles
from diagnose.model.errors import InputError


def source_page(path, name, executed):
    rows = [
        ["Kernel Name", name, ""],
        ["Address", "Source", "Warp Stall Sampling (All Samples)", "# Samples", "Instructions Executed"],
    ]
    for address, text in re.findall(r"/\*([0-9a-f]{4})\*/ +(.*?) *;", listing(path, "cuobjdump", "-sass")):
        count = executed(text)
        rows.append(
            [
                hex(0x7F0000000000 + int(address, 16)),
                "      " + text.replace(".reuse", ""),
                "0",
                str(count // 100),
                f"{count:,}",
            ]
        )
    with open("page.csv", "w", newline="", encoding="utf-8-sig") as file:
        file.write("==PROF== Connected\n")
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows(rows)
    return "page.csv"


def findings(*words):
    return as_json(*words)["modules"][0]["functions"][0]["findings"]


def test_measurements_replace_the_estimate_and_reorder():
    path = sample("three_causes")
    page = source_page(path, "three_causes", lambda text: 5000 if re.match(r"LDL R\d+, \[R(?!1\b)", text) else 0)
    array, *others = findings(path, "--profile", page)
    assert (array["variable"], array["executed"], array["stall_samples"]) == ("gains", 5000, 50)
    assert [(finding["executed"], finding["harmless"]) for finding in others] == [(0, True), (0, True)]


def test_a_slow_path_that_ran_is_not_harmless():
    path = sample("math_slow_path")
    assert findings(path)[0]["harmless"]
    assert not findings(path, "--profile", source_page(path, "math_slow_path", lambda _: 7))[0]["harmless"]


def test_a_profile_of_another_build_or_kernel_is_refused():
    page = source_page(sample("launch_bounds", "-DFIXED"), "launch_bounds", lambda _: 1)
    assert re.search(
        r"different build of launch_bounds: at 0x\w+ it has", refusal(sample("launch_bounds"), "--profile", page)
    )
    assert "profiles none of these functions" in refusal(sample("printf"), "--profile", page)
    assert "no counts" in refusal(sample("printf"), "--profile", __file__)


def test_a_compressed_report_goes_to_nvidias_reader(monkeypatch):
    reader = pytest.importorskip("ncu_report")
    no_launches = b"NVR\0" + b"\x02\0\0\0" + b"\x08\x0b"  # the magic, the header's length, and its version
    Path("empty.ncu-repz").write_bytes(zstandard.compress(no_launches))
    ranges, load = [], reader.load_report

    def load_and_count(path):
        report = load(path)
        ranges.append(len(report))
        return report

    monkeypatch.setattr(reader, "load_report", load_and_count)
    with pytest.raises(InputError, match="holds no counts"):
        profiles.read(Path("empty.ncu-repz"))
    assert ranges == [1]  # a file that it cannot unpack has none

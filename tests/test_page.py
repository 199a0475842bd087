"""A reviewer's journeys through the HTML page, in a real browser."""

import re
import shutil
from pathlib import Path

import pytest
from python_support import kernels
from support import SAMPLES, as_json, as_written, built_here, git, listing, sample, why_local

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

SELECTED_CARD = 'article[aria-current="true"]'
SASS_CURSOR = '#sass [aria-selected="true"]'
SOURCE_CURSOR = '#source [aria-selected="true"]'
KERNELS = '#kernels [role="option"]'
HOSTILE = "</script><img src=x onerror=alert(1)>"
WITH_HEADER = """#include "pick.cuh"
__global__ void k(const int* in, int* out) {
  int bins[32];
  for (int i = 0; i < 32; ++i) bins[i] = in[i];
  for (int p = 0; p < *in; ++p) out[p] = pick(bins, in[p]);
}
"""
TEMPLATES = """
namespace deeply::nested::library::of::kernels {
template <int Rows, int Columns> struct TileShapeWithAVeryLongName {};
template <class Shape, class Other, class Third> struct ConfigurationOfTheWholeKernel {};
template <class Configuration, int N> __global__ void gather(const int* in, int* out) {
  int bins[N];
  for (int i = 0; i < N; ++i) bins[i] = in[i + threadIdx.x] * in[i];
  for (int p = 0; p < in[0]; ++p) out[p] = bins[in[p + threadIdx.x]]++;
}
template <int N> using Tile = TileShapeWithAVeryLongName<N, 128>;
template <int N> using Whole = ConfigurationOfTheWholeKernel<Tile<N>, Tile<7>, Tile<9>>;
template __global__ void gather<Whole<16>, 16>(const int*, int*);
template __global__ void gather<Whole<32>, 32>(const int*, int*);
template __global__ void gather<Whole<64>, 400>(const int*, int*);
}
"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Open the page for some arguments. No page may have a script error, or load anything."""
    contexts, errors, requests = [], [], []

    def visit(*words, status=0, width=1500, **settings):
        why_local(*words, "--format", "html", "-o", "report.html", status=status)
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **settings))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url.partition("#")[0]))
        page.goto(Path("report.html").absolute().as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert (errors, set(requests)) == ([], {Path("report.html").absolute().as_uri()})


@pytest.fixture
def library():
    Path("templates.cu").write_text(TEMPLATES)
    return [sample("three_causes"), sample("recursion"), "templates.cu"]


def place_of(page):
    return [page.locator(part).all_inner_texts() for part in ("h2", f"{SELECTED_CARD} h3", SASS_CURSOR, SOURCE_CURSOR)]


def words(text):
    return " ".join(text.replace("`", "").split())


def test_reload_back_and_a_sent_address_keep_the_place(visit, library):
    page = visit(*library)
    first = place_of(page)
    page.locator(KERNELS, has_text="recursion").click()
    second = place_of(page)
    page.locator(KERNELS, has_text="three_causes").click()
    page.locator("article.array h3").click()
    page.get_by_role("button", name="Next").click()
    third = place_of(page)
    assert first != second != third
    page.reload()
    assert place_of(page) == third
    colleague = page.context.new_page()
    colleague.goto(page.url)
    assert place_of(colleague) == third
    page.go_back()
    page.go_back()
    assert place_of(page) == second
    page.go_back()
    assert place_of(page) == first


def test_an_address_that_names_nothing_here_opens_the_first_kernel(visit, library):
    page = visit(*library)
    first = page.locator("h2").inner_text()
    page.goto(f"{page.url}#kernel=gone&finding=%22&at=zz&line=nowhere:1&reason=%22%5D")
    page.reload()
    assert page.locator("h2").inner_text() == first


@pytest.mark.parametrize("width", [1500, 420])
def test_a_line_or_an_access_selects_and_shows_its_finding(visit, width):
    page = visit(sample("three_causes"), width=width)
    shown = page.locator(f"{SELECTED_CARD} h3" if width > 1000 else "#selection .whole")
    for line, title in [("printf(", "abi[printf]"), ("float gains[16]", "array["), ("fmaf(", "spill[")]:
        page.locator("#source .row", has_text=line).click(position={"x": 40, "y": 8})
        expect(shown).to_contain_text(title)
        expect(shown).to_be_in_viewport()
    for title in ("array[", "spill["):  # this line holds spills too, which a second click leads to
        page.locator("#source .row", has_text="gain_for(gains").click(position={"x": 40, "y": 8})
        expect(shown).to_contain_text(title)
    page.locator("#sass .row.array").first.click(position={"x": 40, "y": 8})
    expect(shown).to_contain_text("gains")
    assert page.locator(SASS_CURSOR).get_attribute("data-gutter").startswith("A")
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_following_a_finding_leads_to_the_blamed_instruction_and_on_through_its_accesses(visit):
    (function,) = as_json(sample("three_causes"))["modules"][0]["functions"]
    gains = next(finding for finding in function["findings"] if finding["variable"] == "gains")
    addresses = sorted(f"{access['address']:04x}" for access in gains["accesses"])
    page = visit(sample("three_causes"))
    page.locator("article.array .primary .link").click()
    expect(page.locator(SASS_CURSOR)).to_contain_text(f"{gains['evidence']['address']:04x}  LDL")
    expect(page.locator(SASS_CURSOR)).to_be_in_viewport()
    expect(page.locator(SOURCE_CURSOR)).to_contain_text("gain_for(gains")
    seen = []
    for _ in addresses:
        page.get_by_role("button", name="Next").click()
        expect(page.locator(SASS_CURSOR)).to_be_in_viewport()
        seen.append(page.locator(SASS_CURSOR).inner_text()[:4])
    assert seen == addresses
    page.keyboard.press("p")
    expect(page.locator(SASS_CURSOR)).to_contain_text(addresses[-2])


def test_without_lines_show_in_sass_leads_to_the_instruction_that_the_text_blames(visit):
    Path("bare.sass").write_text(listing(sample("three_causes"), "nvdisasm", "-c"))
    address = re.search(r"array\[.*\n +--> /\*(\w+)\*/ LDL", why_local("bare.sass").stdout)[1]
    page = visit("bare.sass")
    page.locator("article.array").get_by_role("button", name="show in SASS").click()
    expect(page.locator(SASS_CURSOR)).to_contain_text(f"{address}  LDL")
    expect(page.locator(SASS_CURSOR)).to_be_in_viewport()


@pytest.mark.parametrize(
    ("name", "arch", "caps"), [("three_causes", "sm_90", [48]), ("warp_role_budget", "sm_90a", [24, 240])]
)
def test_the_plot_and_live_give_the_same_peaks_each_under_its_own_cap(visit, name, arch, caps):
    built = sample(name, arch=arch)
    peaks = re.findall(r"^peak: .*", why_local("live", built).stdout, re.MULTILINE)
    assert sorted(int(re.match(r"peak: \d+ of (\d+)", peak)[1]) for peak in peaks) == caps
    page = visit(built)
    assert [words(note) for note in page.locator(".peak-note").all_inner_texts()] == [words(peak) for peak in peaks]
    drawn = [(int(cap.get_attribute("data-registers")), cap.bounding_box()) for cap in page.locator(".cap").all()]
    for peak, dot in zip(peaks, page.locator("circle.peak").all(), strict=True):
        live, cap, address = re.match(r"peak: (\d+) of (\d+) at (\w+)", peak).groups()
        box = dot.bounding_box()
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        assert int(cap) in [registers for registers, line in drawn if line["x"] <= x <= line["x"] + line["width"]]
        page.mouse.move(x, y)
        expect(page.locator("#readout")).to_contain_text(f"{live} of {cap} live at {address}")
    assert {"0", "0x0000"} <= set(page.locator("#plot text").all_text_contents())


def test_the_peak_is_on_the_line_that_the_diagnosis_blames():
    (function,) = as_json(sample("three_causes"))["modules"][0]["functions"]
    spill = next(finding for finding in function["findings"] if finding["cause"] == "spill")
    pressure = spill["evidence"]["pressure"]
    peak = f"peak: {pressure['peak']} of 48 at {pressure['peak_address']:#06x}, "
    assert re.search(rf"{peak}\S+:{spill['location']['line']} ", why_local("live", sample("three_causes")).stdout)


def test_a_name_as_shown_selects_what_it_does_on_the_command_line(visit, library):
    page = visit(*library)
    names = page.locator(f"{KERNELS} .name").all_text_contents()
    assert sum("…" in name for name in names) == 3
    for name in [*names, "gather<*, 400>", "three_c?uses"]:
        (expected,) = [f for module in as_json(*library, "--kernel", name)["modules"] for f in module["functions"]]
        page.get_by_role("searchbox").fill(name)
        expect(page.locator(KERNELS)).to_have_count(1)
        expect(page.locator("#kernel")).to_contain_text(f"{expected['frame_bytes']} B frame")
    for text, listed in [("three_causes (sm_90)", 1), ("array sm_90", 4), ("GATHER", 3), ("(", 3), ("nothing", 0)]:
        page.get_by_role("searchbox").fill(text)
        expect(page.locator(KERNELS)).to_have_count(listed)
    expect(page.locator("main")).to_have_text("No kernel matches.")


def test_a_whole_name_shows_its_own_kernel_though_a_worse_one_holds_it_too(visit):
    Path("k.cu").write_text((SAMPLES / "three_causes.cu").read_text().replace("three_causes", "constant_table_too"))
    page = visit(sample("constant_table"), "k.cu")
    expect(page.locator("h2")).to_have_text("constant_table_too")
    page.get_by_role("searchbox").fill("constant_table")
    expect(page.locator(KERNELS)).to_have_count(2)
    expect(page.locator("h2")).to_have_text("constant_table")


def test_a_proved_patch_stands_beside_its_fix_and_can_be_copied(visit):
    Path("k.cu").write_text(as_written(SAMPLES / "constant_table.cu"))
    git("init")
    text = why_local("k.cu", "--verify").stdout
    page = visit("k.cu", "--verify", permissions=["clipboard-read"])
    patch = page.locator(".help + .patch").first
    added = patch.locator(".added").first.inner_text().strip()
    assert added in text
    patch.get_by_role("button", name="Copy patch").click()
    Path("fix.diff").write_text(page.evaluate("navigator.clipboard.readText()"))
    git("apply", "fix.diff")
    assert "no local memory" in why_local("k.cu").stdout


def test_against_a_baseline_counts_equal_the_list_and_the_panel_follows_it(visit, library):
    Path("old.cu").write_text(re.sub(r".*printf\(.*", "", (SAMPLES / "three_causes.cu").read_text()))
    why_local("old.cu", sample("recursion"), "--format", "json", "-o", "baseline.json")
    page = visit(*library, "--baseline", "baseline.json", status=1)
    assert page.locator(".chip").all_inner_texts() == ["dynamic-index 3", "printf 1"]
    expect(page.locator("header")).to_contain_text("3 findings are in the baseline")
    for chip in page.locator(".chip").all():
        reason, number = chip.inner_text().split()
        chip.click()
        expect(page.locator(KERNELS)).to_have_count(int(number))
        expect(page.locator("h2")).to_have_text(page.locator('#kernels [aria-selected="true"] .name').inner_text())
        expect(page.locator(SELECTED_CARD)).to_contain_text(f"[{reason}]")
    expect(page.locator("article")).to_have_count(1)
    expect(page.locator(".legend")).to_contain_text("gains (in the baseline)")


def test_the_keyboard_reaches_every_kernel_every_row_and_the_plot(visit, library):
    page = visit(*library)

    def tab_to(selector):
        for presses in range(1, 30):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return presses
        raise AssertionError(f"Tab does not reach {selector}")

    assert tab_to("#kernels") == 3
    seen = {page.locator("h2").inner_text()}
    for _ in range(4):
        page.keyboard.press("ArrowDown")
        seen.add(page.locator("h2").inner_text())
    assert len(seen) == 5
    page.keyboard.press("/")
    page.keyboard.type("three_causes")
    assert tab_to("main *") == 3
    page.keyboard.press("Enter")
    expect(page.locator("#plot svg")).to_be_focused()
    page.keyboard.press("Home")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#readout")).to_contain_text("at 0x0010")
    tab_to("#source")
    page.keyboard.press("End")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("ArrowUp")
    expect(page.locator(SELECTED_CARD)).to_contain_text("abi[printf]")
    tab_to("#sass")
    page.keyboard.press("End")
    expect(page.locator(SASS_CURSOR)).to_contain_text("EXIT")
    expect(page.locator(SASS_CURSOR)).to_be_in_viewport()


@pytest.mark.parametrize("key", ["Enter", "ArrowDown"])
def test_a_key_leads_from_the_filter_to_its_kernels(visit, library, key):
    page = visit(*library)
    page.keyboard.press("/")
    page.keyboard.type("gather")
    page.keyboard.press(key)
    page.keyboard.press("End")
    expect(page.locator(KERNELS).nth(2)).to_have_attribute("aria-selected", "true")


def test_the_place_stays_in_view_when_the_window_shrinks(visit):
    page = visit(sample("three_causes"))
    page.locator("article.abi h3").click()
    page.set_viewport_size({"width": 1280, "height": 600})
    expect(page.locator(SASS_CURSOR)).to_be_in_viewport()
    expect(page.locator(SOURCE_CURSOR)).to_be_in_viewport()


def test_dragging_over_code_selects_just_the_code_and_it_stays_selected(visit):
    page = visit(sample("three_causes"))
    before = place_of(page)
    first, last = (page.locator("#source .row", has_text=text).bounding_box() for text in ("gain_for(gains", "fmaf("))
    page.mouse.move(first["x"] + 20, first["y"] + 9)
    page.mouse.down()
    page.mouse.move(last["x"] + 650, last["y"] + 9, steps=4)
    page.mouse.up()
    page.mouse.wheel(0, 2000)
    lines = (SAMPLES / "three_causes.cu").read_text().splitlines()[11:13]
    assert page.evaluate("getSelection().toString()").splitlines() == lines
    assert place_of(page) == before


def test_the_page_says_all_that_the_text_says(visit):
    allowed = as_written(SAMPLES / "three_causes.cu").replace("gains[16], sums[48] = {};", "gains[400], sums[48] = {};")
    Path("k.cu").write_text(allowed.replace("{};", "{};  // why-local: allow(dynamic-index)"))
    text = why_local("k.cu").stdout
    patterns = [r"^((?:allowed: )?\w+\[.*)", r"^ *(?:= )?((?:note|help): .*)", r"^ +\| +[-^]+ (.+)", r"^ *\d+ \| (.*)"]
    said = [found for pattern in patterns for found in re.findall(pattern, text, re.MULTILINE)]
    for expected in ("allowed: array", "makes the driver reserve", "allows 48 registers", "1600 B, frame"):
        assert any(expected in sentence for sentence in said)
    shown = words(visit("k.cu").locator("#findings").inner_text())
    assert [sentence for sentence in said if words(sentence) not in shown] == []


def test_an_autotuned_kernel_has_the_table_that_the_text_has(visit):
    arguments = kernels("triton"), "--kernel", "matmul"
    _, *rows = why_local(*arguments).stdout.splitlines()[:4]
    page = visit(*arguments)
    assert [words(row) for row in page.locator("tr").all_inner_texts()] == [words(row) for row in rows]
    expect(page.locator("#kernel")).to_contain_text("BLOCK_N=256")


def test_each_source_file_has_its_name_and_each_gap_a_row(visit):
    Path("pick.cuh").write_text("\n" * 30 + "__device__ int pick(int* bins, int i) { return bins[i]++; }\n")
    Path("k.cu").write_text(WITH_HEADER)
    page = visit("k.cu")
    assert page.locator("#source .file").all_inner_texts() == ["k.cu", "pick.cuh"]
    assert page.locator("#source .gap").all_inner_texts() == ["⋯ lines 1 to 28"]
    built_here("k.cu", "k.cubin")
    Path("pick.cuh").unlink()
    page = visit("k.cubin")
    expect(page.locator("#source .file", has_text="pick.cuh")).to_contain_text("missing")
    expect(page.locator("#readout")).to_contain_text("pick.cuh:31")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_source_stays_text_in_either_colour_scheme(visit, scheme):
    source = (SAMPLES / "three_causes.cu").read_text()
    Path("k.cu").write_text(source.replace("threadIdx.x]);", f"threadIdx.x]);  // {HOSTILE}"))
    page = visit("k.cu", color_scheme=scheme)
    expect(page.locator("article.array")).to_contain_text(HOSTILE)
    expect(page.locator("#source")).to_contain_text(HOSTILE)
    expect(page.locator("img")).to_have_count(0)
    red = int(re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
    assert (red > 200) == (scheme == "light")


def test_a_kernel_without_code_says_how_to_get_it_and_a_clean_input_says_so(visit, library):
    page = visit(*library, "--top", "1")
    page.locator(KERNELS).last.click()
    expect(page.locator("#findings")).to_contain_text("run again with --kernel")
    expect(page.locator(KERNELS).last).to_contain_text(re.compile(r"cost \d+"))
    expect(visit(sample("dynamic_index", "-DFIXED")).locator("main")).to_have_text("No findings to show.")

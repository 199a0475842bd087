"""`why-local server`, over the real protocol and with the real compiler."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from editor_client import PATIENCE, SERVER, Editor, uri
from support import ROOT, SAMPLES, built_here, needs_gcc, why_local

pytest.importorskip("pygls")

DYNAMIC = "array[dynamic-index]"
CLEAN = """__global__ void pick(const float* in, float* out, int k) {
  float gains[6], total = 0;
  for (int i = 0; i < 6; ++i) gains[i] = in[threadIdx.x + 32 * i];
  for (int p = 0; p < k; ++p) total += gains[3] * in[p];
  out[threadIdx.x] = total;
}
"""
INDEXED = CLEAN.replace("gains[3]", "gains[int(in[p])]")
TABLE = """__global__ void weigh(const int* in, float* out) {
  /* 🙂 */ const short weights[32] = {1, 4, 9, 16, 25, 36, 49, 64, 3, 5, 7, 11, 13, 17, 19, 23};
  /* 🙂 */ out[threadIdx.x] = weights[in[threadIdx.x]];
}
"""


@pytest.fixture
def start():
    editors = []

    def start(*words, **environment):
        editors.append(Editor(*words, env={**os.environ, "PYTHONPATH": str(ROOT), **environment}))
        return editors[-1]

    yield start
    assert [editor.quit() for editor in editors] == [0] * len(editors)


def documented(language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs/editor.md").read_text(), re.DOTALL)[1]


def opened(editor, path, text):
    Path(path).write_bytes(text.encode())
    editor.open(path)
    return editor


def marked(text, place):
    start, end = place["range"]["start"], place["range"]["end"]
    return (
        text.splitlines()[start["line"]]
        .encode("utf-16-le")[2 * start["character"] : 2 * end["character"]]
        .decode("utf-16-le")
    )


def wait_until_unread(pipe):
    with pytest.raises(BrokenPipeError):
        for _ in range(PATIENCE):
            pipe.write(b"\n")
            time.sleep(1)


def test_add_a_dynamic_index_save_see_the_warning_apply_the_fix_and_see_it_go(start):
    editor = opened(start(), "k.cu", CLEAN)
    editor.shown("k.cu")
    assert re.fullmatch(r"sm_90: \d+ registers, 0 B frame, no spills", editor.hints("k.cu")[0])
    editor.save("k.cu", INDEXED)
    (warning,) = editor.shown("k.cu", DYNAMIC)
    assert (marked(INDEXED, warning), warning["severity"]) == ("gains[int(in[p])]", 2)
    assert [marked(INDEXED, related["location"]) for related in warning["relatedInformation"]] == ["gains"]
    assert "24 B frame" in editor.hints("k.cu")[0]
    editor.apply(editor.proved_fix("k.cu", 3)["edit"])
    editor.save("k.cu")
    editor.shown("k.cu")
    (hint,) = editor.hints("k.cu").values()
    assert " 0 B frame" in hint


def test_every_other_site_is_a_related_place_and_a_files_name_is_no_markup(start):
    loop = INDEXED.splitlines(keepends=True)[3]
    text = INDEXED.replace(loop, "".join(loop.replace("in[p]", f"in[p + {n}]") for n in range(7)))
    path = "[k](x) <b>.cu"
    editor = opened(start(), path, text)
    (warning,) = editor.shown(path, DYNAMIC)
    places = [warning, *(related["location"] for related in warning["relatedInformation"])]
    assert sorted(place["range"]["start"]["line"] for place in places) == [1, *range(3, 10)]
    assert "`[k](x)` `<b>.cu:2`: `float[6]`, 24 B" in editor.hover(path, 9)
    assert editor.hover(path, 9).startswith(f"**`{DYNAMIC}`**: `gains` is")


def test_the_editor_is_told_to_refresh_again_once_it_has_taken_new_hints(start):
    editor = opened(start(), "k.cu", CLEAN)
    editor.until(lambda: editor.hint_refreshes == 1)
    editor.hints("k.cu")
    editor.until(lambda: editor.hint_refreshes == 2)


def test_hover_gives_what_the_text_says_and_the_lesson(start):
    editor = opened(start(), "k.cu", (SAMPLES / "three_causes.cu").read_text())
    found = editor.shown("k.cu", DYNAMIC, "spill[launch-bounds]", "abi[printf]")
    assert {d["code"]: d["severity"] for d in found}["abi[printf]"] == 3
    hovers = "".join(editor.hover("k.cu", d["range"]["start"]["line"]) for d in found).replace("`", "")
    notes = re.findall(r"= note: (.*)", why_local("k.cu").stdout)
    assert len(notes) > 3
    assert [note for note in notes if note.replace("`", "") not in hovers] == []
    assert "Does it matter" in editor.hover("k.cu", 7)  # the declaration
    assert editor.hover("k.cu", 0) is None
    assert "88 B spill stores" in editor.hints("k.cu")[5]


@pytest.mark.parametrize("text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n")], ids=["plain", "as-windows-saves"])
def test_a_fix_asked_for_before_its_proof_is_applied_after_it(start, text):
    editor = opened(start(), "k.cu", text)
    (warning,) = editor.shown("k.cu", "array[constant-table]")
    assert marked(TABLE, warning).startswith("weights[")
    action = editor.actions("k.cu", 2)[0]
    if "command" in action:
        editor.request(
            "workspace/executeCommand", command=action["command"]["command"], arguments=action["command"]["arguments"]
        )
    else:
        editor.apply(action["edit"])
    assert editor.texts[uri("k.cu")] == text.removeprefix("\ufeff").replace("const short", "static const short")


def test_unsaved_edits_move_the_findings_and_withdraw_the_fix(start):
    editor = opened(start(), "k.cu", TABLE)
    editor.shown("k.cu", "array[constant-table]")
    editor.proved_fix("k.cu", 2)
    editor.type("k.cu", "\n\n" + TABLE)
    assert editor.hover("k.cu", 2) is None
    assert "`weights`" in editor.hover("k.cu", 4)
    assert editor.hints("k.cu")[2].endswith("64 B frame, no spills, before the edit")
    assert [action["title"] for action in editor.actions("k.cu", 4)] == [
        "Allow array[constant-table] here with a comment"
    ]


@pytest.mark.parametrize("ending", ["", "  // the gain", " \\\n"])
def test_the_allow_comment_silences_the_warning_and_the_gate(start, ending):
    editor = opened(start(), "k.cu", INDEXED.replace("in[p];", f"in[p];{ending}"))
    editor.shown("k.cu", DYNAMIC)
    editor.apply(editor.actions("k.cu", 3)[-1]["edit"])
    editor.save("k.cu")
    editor.shown("k.cu")
    assert "allowed: " in editor.hover("k.cu", 3)
    why_local("k.cu", "--fail-on", "any")


def test_a_compile_error_takes_the_place_of_the_findings(start):
    editor = opened(start(), "k.cu", INDEXED)
    editor.shown("k.cu", DYNAMIC)
    editor.save("k.cu", INDEXED.replace("32 * i", "nowhere"))
    (error,) = editor.shown("k.cu", "error")
    assert (error["range"]["start"]["line"], error["severity"], editor.hints("k.cu")) == (2, 1, {})
    assert '"nowhere" is undefined' in error["message"]
    for text, codes in [
        ("", []),
        ('\n#include "missing.h"\n', ["error"]),
        ("int main() {}\n", []),
        (INDEXED, [DYNAMIC]),
    ]:
        editor.save("k.cu", text)
        editor.shown("k.cu", *codes)
    editor.notify("textDocument/didClose", textDocument={"uri": uri("k.cu")})
    editor.shown("k.cu")


def test_a_header_gets_the_findings_of_the_files_that_include_it_as_the_database_builds_them(start):
    Path("include/lib").mkdir(parents=True)
    Path("include/lib/all.cuh").write_text('#include "../lib/pick.cuh"\n')
    header = "template <int N> " + CLEAN.replace("gains[3]", "gains[INDEX]")
    for name, number in (("a", 1), ("b", 2)):
        Path(f"{name}.cu").write_text(
            f"#include <lib/all.cuh>\ntemplate __global__ void pick<{number}>(const float*, float*, int);\n"
        )
    Path("unrelated.cu").write_text("does not compile")
    Path("build").mkdir()
    command = "nvcc -I../include -DINDEX=p*k -arch=sm_80 -c"
    sources = ["../a.cu", "../b.cu", "../unrelated.cu"]
    entries = [
        {"directory": os.path.abspath("build"), "file": file, "command": f"{command} {file}"} for file in sources
    ]
    Path("build/compile_commands.json").write_text(json.dumps(entries))
    path = "include/lib/pick.cuh"
    editor = opened(start(), path, header)
    editor.shown(path, DYNAMIC)
    editor.until(lambda: "worst of 2" in editor.hints(path).get(0, ""))
    assert editor.hints(path)[0].startswith("sm_80: ")
    editor.save(path, header.replace("INDEX", "nowhere"))
    assert editor.shown(path, "error")[0]["range"]["start"]["line"] == 3
    assert "pick.cuh does not compile" in editor.shown("a.cu", "error")[0]["message"]
    editor.save(path, header.replace("INDEX", "3"))
    editor.shown(path)
    assert uri("unrelated.cu") not in editor.diagnostics


def test_the_build_that_the_settings_name_is_read_and_followed(start):
    Path("build").mkdir()
    Path("why-local.toml").write_text('build = "build"\n')
    Path("k.cu").write_text(CLEAN.replace("gains[3]", "gains[INDEX]"))
    built_here("k.cu", "build/k.cubin", "-DINDEX=p*k")
    editor = start()
    editor.open("k.cu")
    editor.shown("k.cu", DYNAMIC)
    editor.save("k.cu", "\n\n" + Path("k.cu").read_text())
    editor.until(lambda: "changed since the build" in str(editor.diagnostics))
    assert editor.hints("k.cu") == {}
    built_here("k.cu", "build/k.cubin", "-DINDEX=3")
    editor.shown("k.cu")
    assert list(editor.hints("k.cu")) == [2]


def test_bad_settings_are_named_and_the_server_goes_on(start):
    Path("why-local.toml").write_text("biuld = 1\n")
    editor = opened(start(), "k.cu", INDEXED)
    assert "`biuld`" in editor.shown("k.cu", "error")[0]["message"]
    assert editor.told == []  # a message would stop Neovim at each save
    Path("why-local.toml").unlink()
    editor.save("k.cu")
    editor.shown("k.cu", DYNAMIC)


@needs_gcc
def test_a_newer_save_ends_the_older_run_and_requests_are_answered_meanwhile(start):
    os.mkfifo("endless.h")
    editor = opened(start(), "k.cu", '#include "endless.h"\n' + INDEXED)
    with open("endless.h", "wb", buffering=0) as pipe:  # opens once the compiler reads it, and keeps that waiting
        assert (editor.hover("k.cu", 4), editor.actions("k.cu", 4), editor.hints("k.cu")) == (None, [], {})
        editor.save("k.cu", INDEXED)
        editor.shown("k.cu", DYNAMIC)
        wait_until_unread(pipe)


@needs_gcc
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_compiler_outlives_the_server(ending):
    os.mkfifo("endless.h")
    editor = opened(Editor(env={**os.environ, "PYTHONPATH": str(ROOT)}), "k.cu", '#include "endless.h"\n')
    with open("endless.h", "wb", buffering=0) as pipe:
        editor.process.send_signal(ending)
        editor.process.wait(PATIENCE)
        wait_until_unread(pipe)


@needs_gcc
def test_nothing_in_the_checkout_is_run(start):
    witness = Path("ran").absolute()
    for folder in (".", "tools", "src"):
        Path(folder).mkdir(exist_ok=True)
        for program in ("nvcc", "gcc", "g++", "nvdisasm", "ptxas", "cicc"):
            Path(folder, program).write_text(f"#!/bin/sh\necho $0 >>{witness}\n")
            Path(folder, program).chmod(0o755)
        for module in ("diagnose", "pickle", "lark", "tree_sitter", "sitecustomize"):
            Path(folder, f"{module}.py").write_text(f"open({str(witness)!r}, 'a').write(__file__)\n")
    Path("src/.git").mkdir()  # which must not make the checkout look smaller than it is
    tools = Path("tools").absolute()
    entry = {
        "directory": str(Path("src").absolute()),
        "file": "k.cu",
        "command": f"{tools}/nvcc -ccbin {tools}/gcc -c k.cu",
    }
    Path("src/compile_commands.json").write_text(json.dumps([entry]))
    editor = opened(start(PATH=os.pathsep.join([".", "", str(tools), os.environ["PATH"]])), "src/k.cu", TABLE)
    editor.shown("src/k.cu", "array[constant-table]")
    editor.proved_fix("src/k.cu", 2)
    assert not witness.exists()


def test_without_pygls_the_command_names_the_extra():
    hidden = "import sys; sys.modules['pygls'] = None; from diagnose.cli.main import run; sys.exit(run(['server']))"
    done = subprocess.run([sys.executable, "-c", hidden], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, "[editor]" in done.stderr, "Traceback" in done.stderr) == (2, True, False)


def test_the_documented_task_matches_each_warning():
    (task,) = json.loads(documented("json"))["tasks"]
    pattern = task["problemMatcher"]["pattern"]
    Path("k.cu").write_text(INDEXED)
    output = why_local(*[word.replace("${file}", "k.cu") for word in task["args"]]).stdout
    (match,) = re.finditer(pattern["regexp"], output, re.MULTILINE)
    found = [match[pattern[part]] for part in ("file", "line", "severity", "code")]
    assert found == ["k.cu", "4", "warning", DYNAMIC]


@pytest.mark.skipif(not shutil.which("nvim"), reason="needs Neovim")
def test_in_neovim_with_the_documented_lines():
    Path("init.lua").write_text(documented("lua").replace('"why-local", "server"', json.dumps(SERVER)[1:-1]))
    Path("k.cu").write_text(CLEAN)
    homes = {f"XDG_{kind}_HOME": os.getcwd() for kind in ("CONFIG", "DATA", "STATE")}
    command = ["nvim", "--headless", "-u", "init.lua", "k.cu", "-S", ROOT / "tests/journey.lua"]
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **homes}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE, env=environment, stdin=subprocess.DEVNULL
    )
    assert done.returncode == 0, done.stderr
    assert "no local memory" in why_local("k.cu").stdout
    assert Path("k.cu").read_text() not in (CLEAN, INDEXED)

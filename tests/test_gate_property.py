"""Edit a generated project at random. The gate passes every harmless edit, and fails every harmful one."""

import copy
import os
import random
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import built_here

import diagnose
from diagnose.compare import comparison, gate
from diagnose.report import baseline

FILES = ("a", "b")
SEEDS = range(int(os.environ.get("GATE_SEEDS", "4")))


@dataclass
class Array:
    name: str
    size: int
    is_in_loop: bool = False


@dataclass
class Kernel:
    """Few names and types, so that overloads and same-name kernels of different files are common."""

    name: str
    kind: str
    file: str
    arrays: list = field(default_factory=list)
    sums: int = 0  # live values under a limit of 64 registers
    comments: int = 0
    clean_statements: int = 0

    def text(self):
        bounds = "__launch_bounds__(512, 2)" if self.sums else ""
        lines = [
            *["// a comment"] * self.comments,
            f"__global__ void {bounds} {self.name}(const int* in, {self.kind}* out, int n) {{",
            *(f"  out[{900 + i}] = n * {i + 3};" for i in range(self.clean_statements)),
        ]
        for array in self.arrays:
            salt = int(array.name.removeprefix("table"))
            lines += [
                f"  volatile {self.kind} {array.name}[{array.size}];",  # or ptxas may turn it into registers
                "#pragma unroll",
                f"  for (int i = 0; i < {array.size}; ++i) {array.name}[i] = in[i * n + {salt}];",
                "  for (int p = 0; p < n; ++p) {" if array.is_in_loop else "  { int p = 1;",
                f"    {array.name}[in[p * 7 + {salt}]] += 1;",
                "  }",
                f"  out[{salt}] = {array.name}[in[threadIdx.x + {salt}]];",
            ]
        if self.sums:
            lines += [
                f"  float sums[{self.sums}] = {{}}, total = 0;",
                "#pragma unroll 1",
                "  for (int p = 0; p < n; ++p)",
                "#pragma unroll",
                f"    for (int i = 0; i < {self.sums}; ++i) sums[i] = fmaf(sums[i], in[p * 512 + threadIdx.x], i);",
                "#pragma unroll",
                f"  for (int i = 0; i < {self.sums}; ++i) total += sums[i];",
                "  out[threadIdx.x] = total;",
            ]
        return "\n".join([*lines, "}\n"])


def free_places(project):
    taken = {(kernel.name, kernel.kind, kernel.file) for kernel in project}
    places = [(name, kind, file) for name in "kmz" for kind in ("int", "float") for file in FILES]
    return [place for place in places if place not in taken]


def with_arrays(project):
    return [kernel for kernel in project if kernel.arrays]


def reorder(project, chance):
    chance.shuffle(project)


def comment(project, chance):
    chance.choice(project).comments += chance.randint(1, 9)


def move(project, chance):
    kernel = chance.choice(project)
    other = FILES[1 - FILES.index(kernel.file)]
    if (kernel.name, kernel.kind, other) in free_places(project):
        kernel.file = other


def add_clean_kernel(project, chance):
    project.insert(0, Kernel(*chance.choice(free_places(project)), clean_statements=1))


def add_clean_code(project, chance):
    chance.choice(with_arrays(project)).clean_statements += 1


def add_array(project, chance):
    arrays = chance.choice([kernel for kernel in project if not kernel.sums]).arrays
    arrays.append(Array(f"table{len(arrays)}", chance.choice([8, 16])))


def add_kernel(project, chance):
    project.append(Kernel(*chance.choice(free_places(project)), [Array("table0", chance.choice([8, 16]))]))


def grow_array(project, chance):
    chance.choice(chance.choice(with_arrays(project)).arrays).size += chance.choice([4, 8, 32])


def grow_spills(project, chance):
    next(kernel for kernel in project if kernel.sums).sums += chance.choice([8, 16])


def move_into_loop(project, chance):
    chance.choice([array for kernel in project for array in kernel.arrays if not array.is_in_loop]).is_in_loop = True


HARMLESS = (reorder, comment, move, add_clean_kernel, add_clean_code)
HARMFUL = (add_array, add_kernel, grow_array, grow_spills, move_into_loop)


def generated(chance):
    project = [Kernel(*chance.choice(free_places([])), sums=72)]
    for number in range(4):
        sizes = chance.choices([8, 16, 24], k=chance.randint(1, 2))
        arrays = [Array(f"table{i}", size, number > 0 and chance.random() < 0.5) for i, size in enumerate(sizes)]
        project.append(Kernel(*chance.choice(free_places(project)), arrays))
    return project


def report_on(project, folder, *, has_sources=True):
    Path(folder).mkdir()
    for file in FILES:
        source = Path(folder, f"{file}.cu")
        source.write_text("".join(kernel.text() for kernel in project if kernel.file == file) + "\n")
        built_here(source, source.with_suffix(".cubin"))
        if not has_sources:
            source.unlink()
    return diagnose.diagnose(folder)


def trips(saved, report):
    marked = comparison.marked(report, comparison.compare(baseline.load(saved), report))
    return any(gate.trips(finding, ("spill", "array")) for finding in marked.findings)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_gate_is_right_on_random_edits(seed):
    chance = random.Random(seed)
    start = generated(chance)
    first = report_on(start, "start")
    Path("saved.tsv").write_text(baseline.dumps(first))
    Path("saved.json").write_text(first.to_json())
    for number, harm in enumerate([None, None, *chance.sample(HARMFUL, 3)]):
        project = copy.deepcopy(start)
        edits = [*chance.sample(HARMLESS, 3), *([harm] if harm else [])]
        for edit in edits:
            edit(project, chance)
        report = report_on(project, f"edit{number}", has_sources=chance.random() < 0.75)
        for saved in ("saved.tsv", "saved.json"):
            assert trips(saved, report) == bool(harm), (number, saved, [edit.__name__ for edit in edits])

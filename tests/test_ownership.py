"""Whose code it is."""

from pathlib import Path

import pytest
from support import as_json, built_here, git, needs_gcc

import diagnose
from diagnose.source.ownership import Ownership

HELPER = """__device__ inline float pick(const float* in, int n) {
  float kept[400];
  for (int i = 0; i < 400; ++i) kept[i] = in[i];
  return kept[n];
}
"""
KERNEL = '#include "pick.h"\n__global__ void k(float* x, int n) {\n  *x = pick(x, n);\n}\n'


def written(path, text=""):
    path = Path(path).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def main():
    git("init", "-q", "external/project")
    return written("external/project/src/k.cu", KERNEL)


@pytest.mark.parametrize(
    ("path", "is_library"),
    [
        ("external/project/src/own.h", False),
        ("external/project/include/project/own.h", False),
        ("external/project/src/../include/own.h", False),
        ("external/project/third_party/small/a.h", True),
        ("external/project/build/_deps/fmt-src/a.h", True),
        ("external/project/include/glm/vec3.hpp", True),
        ("external/neighbour/a.h", True),
    ],
)
def test_the_repository_decides(main, path, is_library):
    assert Ownership(main).is_library(str(written(path))) == is_library


@pytest.mark.parametrize("marker", [".git", "LICENSE"])
def test_a_submodule_or_a_copy_with_its_licence_is_a_library(main, marker):
    written(f"external/project/libs/maths/{marker}")
    assert Ownership(main).is_library(str(written("external/project/libs/maths/include/a.h")))


@pytest.mark.parametrize(("included", "is_library"), [("../common.h", False), ("../other/b.h", True)])
def test_a_part_with_its_own_licence_is_the_users_if_it_builds_on_their_headers(main, included, is_library):
    written("external/project/src/part/LICENSE")
    header = written("external/project/src/part/a.h", f'#include "{included}"\n')
    assert Ownership(main).is_library(str(header)) is is_library


def test_a_librarys_own_repository_is_its_authors():
    git("init", "-q", "cutlass")
    assert not Ownership(written("cutlass/examples/k.cu")).is_library(str(written("cutlass/include/cutlass/a.h")))


def test_a_binary_from_another_project_under_such_a_folder_is_the_users(main):
    assert not Ownership(None).is_library(str(main))
    assert not Ownership(None).is_library(str(written("external/project/include/own.h")))
    assert Ownership(None).is_library(str(written("external/project/vendor/a.h")))


@pytest.mark.parametrize(
    "path", ["/opt/llvm/lib/clang/23/include/__clang_cuda_math.h", "/v/lib/python3.12/site-packages/torch/include/a.h"]
)
def test_installed_headers_are_libraries(path):
    assert Ownership(None).is_library(path)


def test_the_last_pattern_that_matches_overrules(main):
    ownership = Ownership(main, ["include", "!include/mine", "!third_party/fork/*.h"])
    paths = ["include/a.h", "include/mine/a.h", "third_party/fork/a.h", "third_party/other/a.h"]
    assert [ownership.is_library(f"external/project/{path}") for path in paths] == [True, False, False, True]


@needs_gcc
@pytest.mark.parametrize(("folder", "option"), [("third_party", "-I"), ("include", "-isystem=")])
def test_a_librarys_local_is_not_named_as_the_users(main, folder, option):
    header = written(f"external/project/{folder}/pick.h", HELPER)
    (finding,) = diagnose.diagnose(main, flags=[f"{option}{header.parent}"]).findings
    assert (Path(finding.location.file).name, finding.location.line) == ("k.cu", 3)
    assert (finding.variable, finding.evidence.declaration, finding.evidence.library_variable) == (None, None, "kept")


@needs_gcc
def test_the_setting_makes_vendored_code_the_users(main):
    header = written("external/project/third_party/pick.h", HELPER)
    built = built_here(main, "k.cubin", f"-I{header.parent}")
    written("why-local.toml", 'library = ["!third_party"]')
    (finding,) = as_json(built)["modules"][0]["functions"][0]["findings"]
    assert (finding["variable"], finding["location"]["line"]) == ("kept", 4)


@needs_gcc
def test_a_thrust_algorithm_is_blamed_on_its_call():
    source = written(
        "mine.cu",
        """#include <thrust/execution_policy.h>
        #include <thrust/reduce.h>
        unsigned long total(unsigned long* p, long n) { return thrust::reduce(thrust::device, p, p + n, 0); }""",
    )
    assert {(f.location.file, f.location.line) for f in diagnose.diagnose(source).findings} == {("mine.cu", 3)}

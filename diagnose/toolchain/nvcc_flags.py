"""The options of nvcc: how each is spelled, and which of them shape device code."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Flag(NamedTuple):
    """An option under its short name. A word that is not one of nvcc's options is a name with no value."""

    name: str
    value: str | None = None

    @property
    def word(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}{self.value}" if self.name in _JOINED else f"{self.name}={self.value}"

    @property
    def items(self) -> list[str]:
        r"""The value as the list that nvcc takes it for: commas separate, and `\,` is a comma."""
        return [item.replace("\\,", ",") for item in re.split(r"(?<!\\),", self.value or "") if item]


# Each option is `short` or `short/long`. A trailing `=` says that it takes a value.
_SHAPE_CODE = """
    I/include-path= D/define-macro= U/undefine-macro= isystem/system-include= include/pre-include= std= stdlib=
    O/optimize= Ofc/Ofast-compile= G/device-debug dopt= rdc/relocatable-device-code= maxrregcount= e/entries=
    use_fast_math ftz= prec-div= prec-sqrt= fmad= extra-device-vectorization restrict jtd/jump-table-density=
    expt-relaxed-constexpr extended-lambda expt-extended-lambda noeh/no-exceptions ftemplate-depth= default-stream=
    nohdinitlist/no-host-device-initializer-list nohdmoveforward/no-host-device-move-forward no-align-double
    ewp/extensible-whole-program astoolspatch/compile-as-tools-patch keep-device-functions reloc-ptx/relocatable-ptx
    device-stack-protector= fdevice-sanitize= frandom-seed= split-compile= split-compile-extended= utf-8
    static-global-template-stub= device-entity-has-hidden-visibility= allow-unsupported-compiler
    skip-ptx-semantics-check enable-tile tile-preview= simt-only
"""
_ARCHITECTURES = "arch/gpu-architecture= code/gpu-code= gencode/generate-code="
_STAND_FOR_OTHERS = """
    optf/options-file= Xcompiler/compiler-options= Xptxas/ptxas-options= Xcudafe/cudafe-options= Xcicc/cicc-options=
    ccbin/compiler-bindir= dc/device-c
"""
# Phases, outputs, linking, packing and diagnostics.
_LEAVE_CODE_ALONE = """
    c/compile dw/device-w cuda cubin fatbin ptx ltoir optix-ir E/preprocess dlink/device-link link lib run run-args=
    o/output-file= odir/output-directory= objtemp/objdir-as-tempdir keep keep-dir= save-temps clean/clean-targets
    M/generate-dependencies MM/generate-nonsystem-dependencies MD/generate-dependencies-with-compile
    MMD/generate-nonsystem-dependencies-with-compile MF/dependency-output= MP/generate-dependency-targets
    MT/dependency-target-name= time= fdevice-time-trace= fdevice-time-trace-granularity= x= m/machine= m64
    l/library= L/library-path= shared cudart= cudadevrt= nodlink/no-device-link r/relocatable-link
    arbin/archiver-binary= hls/host-linker-script= aug-hls/augment-host-linker-script prune target-dir/target-directory=
    Xlinker/linker-options= Xarchive/archive-options= Xnvlink/nvlink-options= Xnvprune/nvprune-options=
    Xfatbin/fatbin-options= no-compress compress-mode= concat dlto/dlink-time-opt lto gen-opt-lto
    g/debug pg/profile lineinfo/generate-line-info src-in-ptx/source-in-ptx opt-info/optimization-info=
    res-usage/resource-usage v/verbose v2/verbose2 t/threads= jobserver use-local-env w/disable-warnings Werror=
    Wreorder Wdefault-stream-launch Wmissing-launch-bounds Wext-lambda-captures-this Wno-deprecated-declarations
    Wno-deprecated-gpu-targets Wconversion err-no/display-error-number no-err-no/no-display-error-number
    diag-error= diag-suppress= diag-warn= brief-diag/brief-diagnostics= fmax-errors= ftemplate-backtrace-limit=
    forward-unknown-to-host-compiler forward-unknown-to-host-linker forward-unknown-opts
"""
_JOINED = ("-I", "-D", "-U", "-O", "-L", "-l")  # the value may follow with no separator


class _Option(NamedTuple):
    name: str
    takes_value: bool


def _by_spelling(*tables: str) -> dict[str, _Option]:
    spellings = {}
    for entry in " ".join(tables).split():
        short, _, long = entry.removesuffix("=").partition("/")
        option = _Option(f"-{short}", entry.endswith("="))
        spellings[f"-{short}"] = option
        spellings[f"--{long or short}"] = option
    return spellings


def _names(table: str) -> frozenset[str]:
    return frozenset(option.name for option in _by_spelling(table).values())


_OPTIONS = _by_spelling(_SHAPE_CODE, _ARCHITECTURES, _STAND_FOR_OTHERS, _LEAVE_CODE_ALONE)
SHAPE_CODE = _names(_SHAPE_CODE)
ARCHITECTURES = _names(_ARCHITECTURES)
LEAVE_CODE_ALONE = _names(_LEAVE_CODE_ALONE)


def parse(words: Iterable[str]) -> Iterator[Flag]:
    remaining = iter(words)
    for word in remaining:
        spelling, equals, value = word.partition("=")
        if option := _OPTIONS.get(spelling):
            if option.takes_value:
                yield Flag(option.name, value if equals else next(remaining, ""))
            else:
                yield Flag(option.name)
        elif word.startswith(_JOINED):
            yield Flag(word[:2], word[2:])
        elif re.fullmatch(r"-t\d+", word):
            yield Flag("-t", word[2:])
        else:
            yield Flag(word)

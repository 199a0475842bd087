"""What stands where in one Python file, as plain data."""

import ast
import functools
import re

from diagnose.analysis.code import AnalysedCode
from diagnose.model.evidence import Limiter
from diagnose.source.files import SourceFile, Span
from diagnose.source.language import Outline
from diagnose.source.python import syntax, variables
from diagnose.source.python.reach import Reach
from diagnose.source.python.syntax import Definition

_CAPS = ("maxnreg", "max_registers", "cuda_max_registers", "occupancy")
_KEYWORDS: dict[Limiter, tuple[str, ...]] = {
    "__launch_bounds__": ("launch_bounds", "min_blocks_per_mp", "num_warps"),
    "__maxnreg__": _CAPS,
    "-maxrregcount": _CAPS,
    "setmaxnreg": ("occupancy",),  # from which cuTile derives the split
}
_WORKER_REGISTERS = "worker_num_regs"
_UNROLLED = ("range_constexpr", "static_range")


class PythonOutline(Outline):
    def __init__(self, file: SourceFile) -> None:
        super().__init__(file)
        self._tree = syntax.of(file)
        self._reach = functools.cache(functools.partial(Reach, self._tree))

    def holds_code(self, line: int) -> bool:
        return True  # a record on a blank line shows the front end's fault, not an edit: see reach.py

    def can_have_built(self, code: AnalysedCode, recorded: str) -> bool:
        """A kernel's first record is on its heading, and its symbol holds its name unless it was given another."""
        if not self._tree.is_parsed or not code.opening or not code.facts.is_kernel:
            return True
        heading = next(iter(self._tree.statements_at(code.opening[1])), None)
        symbol = re.sub(r"^kernel_cutlass_|_cuda_kernel_\w+$", "", code.section.symbol)
        named = [name for name in self._tree.functions if re.search(rf"(^|_|\d){name}(_|B\d|$)", symbol)]
        return isinstance(heading, Definition) and (heading.name in named or not named)

    def can_be_part_of(self, line: int, opening: int | None) -> bool:
        kernel = self._tree.function_at(opening) if opening else None
        if kernel:
            return self._reach(kernel).holds(line)
        return not self._tree.is_parsed or bool(self._tree.statements_at(line))

    def rolled_loop_around(self, line: int) -> int | None:
        function = self._tree.function_at(line)
        headings = [
            loop.lineno
            for loop in (syntax.statements_in(function) if function else ())
            if isinstance(loop, ast.While)
            or (isinstance(loop, ast.For) and syntax.called_name(loop.iter) not in _UNROLLED)
            if loop.body[0].lineno <= line <= syntax.last_line(loop)
        ]
        return max(headings, default=None)

    def expression_on(self, line: int) -> Span | None:
        statement = self._only_statement(line)
        if statement is None:
            return None
        if isinstance(statement, ast.AugAssign | ast.Assert) and statement.lineno == line:
            return self._tree.span_of(statement)
        computed = [
            self._tree.span_of(node)
            for node in self._tree.expressions_at(line)
            if node.lineno == line and not isinstance(getattr(node, "ctx", None), ast.Store)
        ]
        return max(computed, key=lambda span: span.end - span.start, default=None)

    def assigned_on(self, line: int) -> str | None:
        statement = self._only_statement(line)
        if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
            return _spelled(self._written_by(statement.value))
        target = syntax.target_of(statement) if statement else None
        return _spelled(self._if_own(target) if isinstance(target, ast.Subscript) else target)

    def _written_by(self, call: ast.Call) -> ast.expr | None:
        """CuTe DSL writes a tensor through a call."""
        match self._tree.dotted_name(call), call:
            case "cutlass.cute.gemm", _:
                return syntax.argument_of(call, 1, "d")
            case "cutlass.cute.copy", _:
                return self._if_own(syntax.argument_of(call, 2, "dst"))
            case "cutlass.cute.autovec_copy", _:
                return self._if_own(syntax.argument_of(call, 1, "dst"))
            case _, ast.Call(func=ast.Attribute(value=tensor, attr="store" | "fill")):
                return self._if_own(tensor)
        return None

    def _if_own(self, written: ast.expr | None) -> ast.expr | None:
        return written if written and variables.is_own_array(self._tree, written) else None

    def _only_statement(self, line: int) -> ast.stmt | None:
        statements = self._tree.statements_at(line)
        return statements[0] if len(statements) == 1 else None

    def definition_of(self, name: str, near: int) -> Span | None:
        found = self._tree.functions.get(name, [])
        return self._tree.span_of(found[0]) if len(found) == 1 else None

    def limit_of(self, limiter: Limiter, opening: int) -> Span | None:
        kernel = self._tree.function_at(opening)
        if kernel is None:
            return None
        found = self._settings(kernel, _KEYWORDS[limiter])
        if limiter == "setmaxnreg":
            found += _worker_registers(kernel)
        return self._tree.span_of(found[0]) if len(found) == 1 else None

    def _settings(self, kernel: Definition, keywords: tuple[str, ...]) -> list[syntax.Placed]:
        """Return where the kernel's decorators, and the calls that launch it, give one of these keywords."""
        calls = [node for decorator in kernel.decorator_list for node in ast.walk(decorator)]
        calls += [node for node in ast.walk(self._tree.module) if _launches(node, kernel.name)]
        return [
            given for call in calls if isinstance(call, ast.Call) for given in call.keywords if given.arg in keywords
        ]


@functools.lru_cache(maxsize=256)
def of(file: SourceFile) -> PythonOutline:
    return PythonOutline(file)


def _spelled(target: ast.expr | None) -> str | None:
    while isinstance(target, ast.Subscript):
        target = target.value
    if isinstance(target, ast.Name | ast.Attribute) and syntax.root_of(target):
        return ast.unparse(target)
    return None


def _launches(node: ast.AST, kernel: str) -> bool:
    """Triton has `kernel[grid](…)`, and CuTe DSL `kernel(…).launch(…)`."""
    match node:
        case ast.Call(func=ast.Subscript(value=ast.Name(id=name))):
            return name == kernel
        case ast.Call(func=ast.Attribute(value=call, attr="launch")):
            return syntax.called_name(call) == kernel
    return False


def _worker_registers(kernel: Definition) -> list[syntax.Placed]:
    calls = [node for node in ast.walk(kernel) if isinstance(node, ast.Call)]
    return [
        given
        for call in calls
        if syntax.called_name(call) == "warp_specialize"
        if (given := syntax.argument_of(call, len(call.args) - 1, _WORKER_REGISTERS))
    ]

"""A finding, as it stands in the source of one build."""

import functools
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from diagnose.model import names
from diagnose.model.finding import Finding
from diagnose.model.report import Function
from diagnose.source.cuda.structure import heads, loops, reach, subscripts, variables
from diagnose.source.cuda.structure.arrays import Array
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.loops import Loop
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span
from diagnose.source.cuda.structure.subscripts import Subscript
from diagnose.source.cuda.structure.variables import Variable

Place = tuple[str, int]


class Site(NamedTuple):
    """A subscript of the object, and what its index needs to become a constant."""

    subscript: Subscript
    is_shown: bool  # the compiled code indexes the object on this line
    depends_on_data: bool
    fixed_loops: frozenset[Loop]
    open_loops: frozenset[Loop]  # whose length is not a constant


def shown_places(finding: Finding) -> list[Place]:
    """Return the lines that keep the object in memory."""
    evidence = finding.evidence
    locations = [finding.location, *finding.sites, *evidence.inline_chain, evidence.in_library]
    return list(dict.fromkeys((location.file, location.line) for location in locations if location))


def all_places(finding: Finding) -> list[Place]:
    accessed = [(access.file, access.line) for access in finding.accesses if access.file and access.line]
    return list(dict.fromkeys([*shown_places(finding), *accessed]))


def _line_of(subscript: Subscript) -> tuple[Path, int]:
    return subscript.span.path, subscript.span.line


class Worksite:
    def __init__(
        self, program: Program, function: Function, finding: Finding, ptx: str, peers: Sequence[Function]
    ) -> None:
        self.program = program
        self.function = function
        self.finding = finding
        self.ptx = ptx  # of the whole file, as it is
        self.peers = peers  # the functions of this build that hold the same variable, `function` among them

    @functools.cached_property
    def head(self) -> Head | None:
        """The definition of the compiled function."""
        return self.definition_of(self.function.name, is_kernel=self.function.is_kernel)

    def definition_of(self, name: str, *, is_kernel: bool = False) -> Head | None:
        """Of several functions of one name, take the one that holds lines of the finding."""
        own = "operator()" if name.endswith("::operator()") else names.own_name(name)
        defined = [head for head in heads.named(self.program, own) if head.body and head.is_kernel == is_kernel]
        if len(defined) > 1:
            around = [heads.at(self.program, *place) for place in all_places(self.finding)]
            defined = [head for head in defined if head in around]
        return defined[0] if len(defined) == 1 else None

    @functools.cached_property
    def variables(self) -> list[Variable]:
        """The variables that the finding names."""
        evidence = self.finding.evidence
        places = [(evidence.declaration.file, evidence.declaration.line)] if evidence.declaration else []
        places += shown_places(self.finding)
        found = []
        for name in dict.fromkeys(filter(None, [self.finding.variable, *evidence.variables])):
            root = re.split(r"[.\[]", name)[0]
            declared = (variables.on_line(self.program, *place, root) for place in places)
            found.append(next(filter(None, declared), None))
        return list(dict.fromkeys(filter(None, found)))

    @functools.cached_property
    def sites(self) -> list[Site]:
        reached = [found for variable in self.variables for found in reach.subscripts_of(self.program, variable)]
        shown = [found for place in shown_places(self.finding) for found in subscripts.on_line(self.program, *place)]
        others = [found for place in all_places(self.finding) for found in subscripts.on_line(self.program, *place)]
        # Where the variable cannot be followed, as into a lambda's copy, an array on a line that is shown must be it.
        followed = {_line_of(found) for found in reached}
        hidden = [found for found in shown if found.array and _line_of(found) not in followed]
        beside = [found for found in others if self._may_be_the_object(found, _line_of(found) in followed)]
        guessed = [found for found in (*hidden, *beside) if not self._is_in_other_memory(found)]
        return [self._site(subscript, subscript in shown) for subscript in dict.fromkeys([*reached, *guessed])]

    @property
    def fixed_loops_around(self) -> set[Loop]:
        """The loops of constant length that hold a line which keeps the object in memory."""
        around = {loop for place in shown_places(self.finding) for loop in loops.at(self.program, *place)}
        return {loop for loop in around if not loops.length_of(self.program, loop).is_run_time}

    @property
    def indexed_locals(self) -> list[Variable]:
        """The thread's own arrays that are indexed on the lines of the finding."""
        indexed = (found for place in all_places(self.finding) for found in subscripts.on_line(self.program, *place))
        return list(dict.fromkeys(found.root for found in indexed if found.root and found.root.is_automatic))

    def _is_in_other_memory(self, subscript: Subscript) -> bool:
        """Say whether it indexes something static or shared, or what a kernel's parameter points to."""
        root = subscript.root
        if root is None or not root.is_parameter:
            return root is not None and not root.is_automatic and not root.is_alias
        head = heads.around(self.program, root.name)
        return head is not None and head.is_kernel and (root.is_alias or "->" in subscript.base.text)

    def _may_be_the_object(self, subscript: Subscript, is_line_explained: bool) -> bool:
        """Judge a subscript that only shares a line with an access."""
        root = subscript.root
        if root is None or (subscript.array and root.is_alias):
            return subscript.array is not None and not is_line_explained
        if root.is_alias:
            head = heads.around(self.program, root.name)
            return not self.variables and head is not None and not head.is_kernel
        # A copy of the object may have taken its place in the frame, so a parameter cannot be ruled out.
        return root.is_automatic and (not self.variables or (root.is_parameter and subscript.array is not None))

    def _site(self, subscript: Subscript, is_shown: bool) -> Site:
        index = loops.dependence_of(self.program, subscript.index)
        lengths = {loop: loops.length_of(self.program, loop) for loop in index.loops}
        for length in list(lengths.values()):
            lengths |= {outer: loops.length_of(self.program, outer) for outer in length.loops}
        still_open = frozenset(loop for loop, length in lengths.items() if length.is_run_time)
        return Site(subscript, is_shown, index.is_run_time, frozenset(lengths) - still_open, still_open)

    def is_callable_elsewhere(self, head: Head) -> bool:
        """Say whether a file that we have not seen may call a function by its symbol."""
        if head.is_internal or head.is_inline or (head.is_template and self.program.is_header(head.name)):
            return False
        is_announced = any(self.program.is_header(other.name) for other in heads.alike(self.program, head))
        if self.function.is_separate or is_announced or head.says("__host__"):
            return True
        return not head.is_template and self.program.is_named_outside(heads.short_name(head))  # in a build with -rdc

    def is_open_template(self, span: Span) -> bool:
        """Say whether a file that we have not seen may instantiate the code at `span` with types of its own."""
        head = heads.around(self.program, span)
        return self.program.is_header(span) and (head is None or head.is_template)

    def sees_all_callers(self, parameters: Iterable[Span]) -> bool:
        """Say whether the functions of these parameters can be called from this translation unit alone."""
        owners = (heads.around(self.program, parameter) for parameter in parameters)
        return all(
            head and not self.program.is_header(head.name) and not self.is_callable_elsewhere(head) for head in owners
        )

    def is_threads_own(self, array: Array) -> bool:
        return array.owner is not None and self.sees_all_callers(array.owner.parameters)

    def has_one_length(self, subscript: Subscript) -> bool:
        """Say whether the length of the array, as it is written, holds in every build and every instance."""
        array = subscript.array
        if array is None or variables.is_declared_in_branch(self.program, array.name, subscript.span):
            return False
        if not self.sees_all_callers(array.parameters):
            return False
        is_own_member = subscript.base.text.startswith((array.name, "this->"))
        return not array.is_member or is_own_member or not self.is_open_template(subscript.span)

"""The arguments of attributes such as `__launch_bounds__`, and where the number behind one is written."""

import re

from diagnose.source.cuda import syntax
from diagnose.source.cuda.structure import macros
from diagnose.source.cuda.structure.heads import Head
from diagnose.source.cuda.structure.macros import WORD
from diagnose.source.cuda.structure.parsed_file import ARGUMENTS, ParsedFile
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Span

_SIMPLE = re.compile(r'"?\d+"?|\w+')


def body_of(program: Program, name: str) -> Span | None:
    """Return the body of the user's macro, as this build defines it."""
    active = program.macros.active.get(name)
    for file in program.files.values():
        for macro in macros.definitions_in(file.kept) if active and name.encode() in file.content else ():
            if macro.name == name:
                return file.between(*macro.place)
    return None


def attribute_arguments(program: Program, head: Head, attribute: str) -> list[Span]:
    """Return the arguments of a function's attribute, which may be written in a macro."""
    file = program.files[head.name.path]
    places = [head.specifiers]
    places += filter(
        None, (body_of(program, word) for word in sorted(file.words(head.specifiers.start, head.name.start)))
    )
    for place in places:
        home = program.files[place.path]
        if match := re.compile(rf"\b{attribute}\s*({ARGUMENTS})").search(home.kept, place.start, place.end):
            return [home.between(start, end) for start, end in _split(home.kept, match.start(1) + 1, match.end(1) - 1)]
    return []


def _split(text: str, start: int, end: int) -> list[tuple[int, int]]:
    # Commas between angle brackets belong to a template: `Traits<T, 4>::threads`.
    flat = re.sub(rf"{ARGUMENTS}|(?<=\w)<[^<>]*>(?=::|\()", lambda match: "_" * len(match[0]), text[start:end])
    return [(start + part.start(), start + part.end()) for part in re.finditer(r"[^,\s](?:[^,]*[^,\s])?", flat)]


def where_written(program: Program, number: Span) -> Span:
    """Follow a name to its macro or constant, as long as nothing else uses that: the rest must keep its value."""
    if not WORD.fullmatch(number.text) or program.is_header(number) or not program.is_complete:
        return number
    name = number.text
    definitions = sum(macro.name == name for macro in macros.definitions_in(program.files[number.path].uncommented))
    value = body_of(program, name) or _initial_value(program, number)
    if value is None or program.is_header(value) or not _SIMPLE.fullmatch(value.text):
        return number
    guards = len(re.findall(rf"#\s*ifndef\s+{name}\b", program.files[number.path].uncommented))
    return where_written(program, value) if program.mentions(name) == 1 + max(definitions, 1) + guards else number


def _initial_value(program: Program, name: Span) -> Span | None:
    file = program.files[name.path]
    values = file.find(rf"\bconst(?:expr)?\b[^;(){{}}<>]*\b{name.text}\s*=\s*(\w+)\s*[;,]", file.between(0, name.start))
    return values[0] if len(values) == 1 else None


def in_every_build(program: Program, expression: str) -> int | None:
    """Return the value of an expression whose names each have one meaning, which no `#if` or `-D` can change."""
    pending = WORD.findall(expression)
    for name in pending:
        value = _only_definition(program, name)
        if value is None:
            return None
        pending += [inner for inner in WORD.findall(value) if inner not in pending]
    return program.evaluate(expression)


def _only_definition(program: Program, name: str) -> str | None:
    found: list[tuple[ParsedFile, int, str | None]] = []
    for file in program.files.values():
        for macro in macros.definitions_in(file.uncommented) if name.encode() in file.content else ():
            if macro.name == name:
                found.append((file, macro.place[0], macro.body))
    for file, node in program.named(name) if not found else ():
        if node.parent and node.parent.child_by_field_name("declarator") == node:
            value = node.parent.child_by_field_name("value")
            is_local = syntax.enclosing_function(node) is not None
            found.append((file, node.start_byte, syntax.text_of(value) if value and not is_local else None))
    if len(found) != 1:
        return None
    file, start, text = found[0]
    return text if all(map(file.is_include_guard, file.branches_around(start))) else None


def role_budgets(program: Program, count: int) -> list[Span]:
    """Return where the user's code gives a number of registers to `setmaxnreg`, directly or through a wrapper."""
    operand = r'setmaxnreg\.\w+\.sync\.aligned\.u32\s+(?:(\d+)|"\s*(\w+)|%0[^:]*::?\s*:?\s*"n"\s*\(\s*(\w+)\s*\))'
    wrapper = r"\b\w*(?:reg_(?:de)?alloc|setmaxnreg|(?:in|de)crease_registers)\w*\s*<\s*(\w+)\s*>"
    found = []
    for file in program.files.values():
        for number in file.find(f"{operand}|{wrapper}", file.between(0, len(file.content))):
            if program.evaluate(program.macros.expanded(number.text).strip('"')) == count:
                found.append(number)
    return found

"""Definitions that a patch adds to a file: where they stand, and under names that nothing there has."""

import re
from collections.abc import Iterable

from diagnose.fixes import editing
from diagnose.source.cuda.structure import heads, variables
from diagnose.source.cuda.structure.macros import WORD
from diagnose.source.cuda.structure.program import Program
from diagnose.source.cuda.structure.spans import Edit, Span


def name_for(program: Program, user: Span, wanted: str) -> str:
    if program.is_header(user):  # two patched headers may meet in one file
        wanted = f"{wanted}_in_{re.sub(r'[^A-Za-z0-9]+', '_', user.path.stem)}"
    return variables.unused_name(program, wanted)


def definition(program: Program, user: Span, text: str, own_names: Iterable[str]) -> Edit | None:
    """Put a text above the code at `user`. Its tabs become the file's indent, and its own names avoid macros."""
    head = heads.around(program, user)
    place = heads.room_for_helper(program, head) if head else None
    if place is None:
        return None
    renamed = {name: variables.unused_name(program, name, place) for name in own_names}
    text = WORD.sub(lambda word: renamed.get(word[0], word[0]), text)
    return place.prefixed(text.replace("\t", editing.indent_step(program, user)))._replace(stands_alone=True)

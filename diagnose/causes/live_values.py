"""What registers hold: the variable, else the line that made each value, else the kind of instruction."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from diagnose.analysis import origins, values
from diagnose.analysis.code import AnalysedCode
from diagnose.analysis.definitions import ENTRY
from diagnose.analysis.roles import StackAccess
from diagnose.analysis.stack_use import StackUse
from diagnose.model.evidence import LiveValues
from diagnose.sass.operation import LOCAL
from diagnose.sass.registers import GENERAL, STACK_POINTER
from diagnose.source.source_map import SourceMap

_MOST_STORES_TRACED = 48
_MOST_GROUPS = 6
_MOST_COPIES = 4
_READER_REACH = 600  # instructions


def live_at(code: AnalysedCode, source: SourceMap, index: int) -> list[LiveValues]:
    live = code.liveness.before(index) & GENERAL & ~(1 << STACK_POINTER)
    makers = Counter[int]()
    for at, made in code.definitions(index, live).items():  # the nearest come first
        if registers := (made & live).bit_count():
            makers[at] += registers
        live &= ~made
    return _grouped(code, source, makers)


def spilled_by(stack: StackUse, source: SourceMap, accesses: Sequence[StackAccess]) -> list[LiveValues]:
    stores = [access for access in reversed(stack.hottest(accesses)) if access.is_store]
    slots = {(store.frame, store.offset, store.operation.address): store for store in stores}
    makers = Counter[int]()
    for store in list(slots.values())[-_MOST_STORES_TRACED:]:
        if stored := origins.stored_registers(store.operation):
            makers[_behind_copies(stack.code, store.at, stored)] += max(1, store.size // 4)
    return _grouped(stack.code, source, makers)


def _behind_copies(code: AnalysedCode, index: int, wanted: int) -> int:
    for _ in range(_MOST_COPIES):
        index = next(iter(code.definitions(index, wanted)), ENTRY)
        source = values.copied(code.operations[index]) if index != ENTRY else None
        if source is None or source.kind not in ("R", "UR") or not source.mask:
            break
        wanted = source.mask
    return index


def _grouped(code: AnalysedCode, source: SourceMap, makers: Counter[int]) -> list[LiveValues]:
    """`makers` says how many registers each instruction made."""

    def opcode(at: int) -> str:
        return "argument" if at == ENTRY else code.operations[at].name

    groups: dict[tuple[str | None, object], Counter[int]] = defaultdict(Counter)
    for at, registers in makers.items():
        line = source.users_line(at) if _has_own_line(code, at) else None
        variable = _variable_made_by(code, source, at) if line else None
        groups[variable, None if variable else line or opcode(at)][at] = registers
    found = []
    for (variable, _), members in sorted(groups.items(), key=lambda pair: -pair[1].total())[:_MOST_GROUPS]:
        first = next(iter(members))
        commonest = Counter(map(opcode, members.elements())).most_common(1)[0][0]
        location = source.location(first) if _has_own_line(code, first) else None
        found.append(LiveValues(members.total(), commonest, location, variable))
    return found


def _has_own_line(code: AnalysedCode, at: int) -> bool:
    """A refill takes the line of whatever needs it, or of what runs beside it."""
    return at != ENTRY and code.operations[at].name not in LOCAL


def _variable_made_by(code: AnalysedCode, source: SourceMap, at: int) -> str | None:
    """Only a statement's last step makes its variable. What another step of that statement reads is a temporary."""
    variable = source.assigned_by(at)
    made = code.operations[at]
    if variable is None:
        return None
    for index in range(at + 1, min(at + _READER_REACH, code.flow.routine_at(at).end)):
        later = code.operations[index]
        if later.reads & made.writes & GENERAL and later.name not in LOCAL and not values.copied(later):
            is_next_step = later.name != made.name and source.users_line(index) == source.users_line(at)
            return None if is_next_step else variable
        if later.writes & made.writes & GENERAL and not later.guard:
            break
    return variable

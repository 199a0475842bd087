"""What calls and returns read and write, which their text does not show."""

from diagnose.analysis.flow import Flow, Routine
from diagnose.analysis.pointers import ADDITIONS
from diagnose.model import names
from diagnose.sass import registers
from diagnose.sass.operation import Operation
from diagnose.sass.registers import STACK_POINTER

STACK = 1 << STACK_POINTER
FIRST_ARGUMENT = 4
ARGUMENTS = registers.span(FIRST_ARGUMENT, 15)
RETURN_ADDRESS = registers.span(20, 21)
RESULT = registers.span(4, 5)
# What a callee that follows the ABI may always destroy. It may take more when ptxas sees both sides of the call.
SCRATCH = (
    1 | registers.span(3, 15) | RETURN_ADDRESS | registers.PREDICATES | registers.span(0, 35) << registers.FIRST["UR"]
)
PRINTF, ASSERT = "vprintf", "__assertfail"
PRINTF_BUFFER = FIRST_ARGUMENT + 2
UNNAMED = "?"  # a callee in the address table, which a listing does not print
_ARGUMENT_REACH = 400


def frame_opened_by(operation: Operation) -> int:
    """Return how many bytes the instruction takes from the stack, if it is a prologue's."""
    if operation.writes != STACK or operation.reads & ~registers.PREDICATES != STACK or operation.name not in ADDITIONS:
        return 0
    return max(0, -sum(operand.value for operand in operation.sources))


def is_builtin(symbol: str) -> bool:
    """The toolchain's routines take their arguments in registers."""
    return symbol in (UNNAMED, PRINTF, ASSERT) or names.is_helper(symbol)


def may_take_address(symbol: str) -> bool:
    """Of the compiler's helpers only the reduction for sin and cos does: older ones give the quadrant through it."""
    return not names.is_helper(symbol) or "trig_reduction" in symbol


def follows_abi(routine: Routine) -> bool:
    """A callee without a frame of its own shares its caller's frame and register allocation."""
    return bool(routine.frame_bytes) or not routine.callers


def arguments_of_unseen_callee(flow: Flow, index: int) -> int:
    """Arguments run from R4 to the last register that was set for the call and that nothing else used."""
    undecided, fresh = ARGUMENTS, 0
    for earlier in range(index - 1, max(flow.routine_at(index).start, index - _ARGUMENT_REACH) - 1, -1):
        operation = flow.operations[earlier]
        call = flow.calls.get(earlier)
        # A division's helper may be called between two arguments, and leaves alone those that are set.
        if not undecided or (call and (call.callee is None or follows_abi(call.callee))):
            break
        if call is None:
            fresh |= operation.writes & undecided
        undecided &= ~(operation.reads | operation.writes)
    return ARGUMENTS & (1 << fresh.bit_length()) - 1

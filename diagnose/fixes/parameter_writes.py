"""Can PTX write to a `__grid_constant__` parameter? `const` cannot tell: `mutable` and casts get past it.

The address of such a parameter always comes from `cvta.param`, so this follows those addresses into stores and calls.
"""

import re

from diagnose.binary import ptx

_INSTRUCTION = re.compile(r"(?:@!?%\w+\s+)?([a-z][\w.:]*)\s+([^;]*);")
_NAME = re.compile(r"%?[A-Za-z_$][\w$]*")
_CALL = re.compile(r"(?:\(\s*(\w+)\s*\)\s*,\s*)?([%\w$]+)\s*(?:,\s*\(([^)]*)\))?")
_WRITES = ("st.", "atom.", "red.", "wmma.store")


def may_write_parameter(module: str) -> bool:
    return any(_may_write(module, kernel, frozenset(), ()) for kernel in re.findall(r"\.entry\s+([\w$]+)", module))


def _may_write(module: str, symbol: str, positions: frozenset[int], callers: tuple[str, ...]) -> bool:
    """`positions` are the function's own parameters that hold such an address."""
    function = ptx.find_function([module], symbol)
    if function is None or symbol in callers:
        return True
    body = re.sub(r"//.*|^\s*\.\w.*|[\w$]+:\s*$", "", module[function.body : function.end], flags=re.MULTILINE)
    if not positions and "cvta.param" not in body:
        return False
    instructions = _INSTRUCTION.findall(body)
    holders = {f"{symbol}_param_{position}" for position in positions}
    known = -1
    while known < len(holders):  # again, for what comes round a loop
        known = len(holders)
        arguments: set[str] = set()
        for opcode, operands in instructions:
            names = _NAME.findall(operands)
            if opcode.startswith("call") and arguments:
                call = _CALL.match(operands)
                given = _NAME.findall(call[3] or "") if call else []
                held = frozenset(position for position, name in enumerate(given) if name in arguments)
                if not call or _may_write(module, call[2], held, (*callers, symbol)):
                    return True
                arguments = set()
                holders.add(call[1] or "")  # it may hand the address back
            elif opcode.startswith("st.param") and not names[0].startswith("%"):
                if holders.intersection(names[1:]) and not names[0].startswith("func_retval"):
                    arguments.add(names[0])
            elif opcode.startswith(_WRITES):
                if opcode.startswith("st.param") or holders.intersection(names):  # as the address, or as the value
                    return True
            elif opcode.startswith("ld"):
                *results, source = names or [""]
                if source in holders and not source.startswith("%") and re.search(r"64$", opcode):
                    holders.update(results)
            elif opcode.startswith("cvta.param") or (holders.intersection(names[1:]) and not opcode.startswith("set")):
                holders.update(_NAME.findall(operands.partition("}" if operands.startswith("{") else ",")[0]))
    return False

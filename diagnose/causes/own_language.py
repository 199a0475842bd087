"""What a finding takes from its language."""

from collections import Counter
from dataclasses import replace

from diagnose.model.evidence import Pressure
from diagnose.model.finding import Finding
from diagnose.source.language import Language

_SMALLEST_TILE = 3  # registers; a number or an address takes fewer


def applied(finding: Finding, language: Language) -> Finding:
    pressure = finding.evidence.pressure
    variable = finding.variable
    if language.names_spilled_tile and pressure:
        variable = _spilled_tile(pressure)
    return replace(finding, language=language.name, variable=variable)


def _spilled_tile(pressure: Pressure) -> str | None:
    """Of the variables that spill, take the one that has most registers, in memory and at the peak together."""
    spilled = {values.variable for values in pressure.spilled if values.registers >= _SMALLEST_TILE}
    registers = Counter[str]()
    for values in (*pressure.spilled, *pressure.live):
        if values.variable and values.variable in spilled:
            registers[values.variable] += values.registers
    return max(registers, key=registers.__getitem__, default=None)

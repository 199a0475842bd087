"""What a finding takes from its language."""

from dataclasses import replace

from diagnose.model.finding import Finding
from diagnose.source.language import Language


def applied(finding: Finding, language: Language) -> Finding:
    """Where variables are whole tiles, the one that spills most names the finding."""
    pressure = finding.evidence.pressure
    variable = finding.variable
    if language.names_spilled_tile and pressure and pressure.spilled:
        variable = max(pressure.spilled, key=lambda values: values.registers).variable
    return replace(finding, language=language.name, variable=variable)

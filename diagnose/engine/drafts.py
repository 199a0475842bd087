"""A module of the report while its parts come in from the workers."""

from dataclasses import dataclass, field

from diagnose.engine import configuration
from diagnose.engine.jobs import Part
from diagnose.engine.module_code import ModuleCode
from diagnose.engine.results import Keys
from diagnose.model.report import Module


@dataclass(eq=False)
class ModuleDraft:
    input: str
    arch: str | None
    code: ModuleCode
    parts: list[Part] = field(default_factory=list)  # identical cubins share one list
    keys: Keys | None = None  # to save it under, once it is whole

    def finished(self, number: int) -> Module:
        functions = [function for part in self.parts for function in part.functions]
        if order := self.parts[0].order:
            position = {symbol: index for index, symbol in enumerate(order)}
            functions.sort(key=lambda function: position[function.symbol])
        self.code.loaded |= {loaded.facts.symbol: loaded for part in self.parts for loaded in part.code}
        return Module(
            input=self.input,
            name=self.code.unit.name,
            arch=self.arch,
            skipped=next((part.problem for part in self.parts if part.problem), None),
            notes=list(dict.fromkeys(note for part in self.parts for note in part.notes)),
            unparsed=[line for part in self.parts for line in part.unparsed],
            functions=[configuration.with_record(f, self.code.unit.record, self.code.options) for f in functions],
            number=number,
        )

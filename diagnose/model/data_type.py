"""The type of a variable, as debug info states it or as its declaration spells it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Member:
    name: str  # empty for a base class, or a union with no name
    offset: int
    type: "DataType"


@dataclass(frozen=True)
class DataType:
    name: str
    size: int | None = None
    members: tuple[Member, ...] = ()
    is_array: bool = False
    is_volatile: bool = False

    def array_of(self, extents: list[int]) -> "DataType":
        element, bracket, inner_extents = self.name.partition("[") if self.is_array else (self.name, "", "")
        size = self.size
        for extent in extents:
            element += f"[{extent}]"
            size = size and size * extent
        return DataType(element + bracket + inner_extents, size, is_array=True, is_volatile=self.is_volatile)

    def path_to(self, offset: int) -> list[Member]:
        """Return the members that hold a byte, outermost first. The path ends at an array, and before a union."""
        holders = [member for member in self.members if 0 <= offset - member.offset < (member.type.size or 0)]
        # An empty base class has one byte, which it shares with the first member.
        holders = [member for member in holders if member.name or member.type.members]
        if len(holders) != 1:
            return []
        (member,) = holders
        return [member, *member.type.path_to(offset - member.offset)]

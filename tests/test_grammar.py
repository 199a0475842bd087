"""The grammar defines a listing. The reader, which gives lark each distinct piece once, must find the same in it."""

import pytest
from lark import Token
from support import KERNELS, cubin, listing

from diagnose.sass import grammar, registers
from diagnose.sass import listing as reader
from diagnose.sass.operation import ALWAYS, NEVER


def texts(node, terminal):
    return [str(token) for token in node.scan_values(lambda token: token.type == terminal)]


def number(node):
    value = int("".join(node.children), 16)
    return value - (1 << 32) if 1 << 31 <= value < 1 << 32 else value


def held(node):
    return [name for name in texts(node, "REGISTER") if name[-1].isdigit()]


def parsed_operand(node):
    """Return an operand's kind, registers, value, name and sign, from lark's tree alone."""
    own = grammar.tokens(node)
    negated = "MINUS" in own or "NOT" in own
    if node.data == "register":
        return own["REGISTER"][0].rstrip("0123456789ZT"), held(node), 0, "".join(own.get("SUFFIX", [])), negated
    if node.data == "number":
        return "number", [], number(node), "", False
    if node.data == "name":
        return "name", [], 0, "".join(node.children), False
    if node.data in ("real", "symbol"):
        return node.data, [], 0, node.children[-1], "MINUS" in own
    terms = grammar.subtrees(node)
    if "NEXT_BRACKET" in own:
        terms.pop(0)
    kind = own["DESCRIPTOR"][0].rstrip("[") if "DESCRIPTOR" in own else node.data.replace("described", "memory")
    offset = sum(number(term) for term in terms if term.data == "number")
    return kind, [name for term in terms for name in held(term)], offset, "".join(texts(node, "SYMBOL")), negated


def parsed_instruction(node):
    address, head, *pieces = [child for child in node.children if getattr(child, "type", "") != "ENCODING"]
    guard = "".join(token for token in head.children if token.type != "OPCODE")
    operands = [parsed_operand(child) for piece in pieces for child in piece.children if child.data != "annotation"]
    return int(address.strip("/*"), 16), guard, head.children[-1], operands, " ".join(texts(node, "NOTE"))


def read_operand(operand):
    names = [registers.name(one) for one in (operand.register, operand.second) if one != registers.ZERO]
    return operand.kind, names, operand.value, operand.name, operand.negated


def read_guard(operation):
    if operation.guard in (ALWAYS, NEVER):
        return operation.text.split()[0][1:] if operation.text.startswith("@") else ""
    predicate = registers.name(operation.guard >> 1)
    return f"!{predicate}" if operation.guard & 1 else predicate


@pytest.mark.parametrize(
    ("source", "flags", "arch", "command"),
    [
        ("special_units.cu", (), "sm_75", ("nvdisasm", "-c", "-gi")),
        ("special_units.cu", (), "sm_90a", ("nvdisasm", "-c", "-hex")),
        ("special_units.cu", (), "sm_100a", ("cuobjdump", "-sass")),
        ("calls.cu", (), "sm_90", ("nvdisasm", "-c", "-plr")),
        ("calls.cu", ("-rdc=true",), "sm_80", ("nvdisasm", "-c", "-g")),
    ],
)
def test_lark_alone_finds_the_same_in_a_whole_listing(source, flags, arch, command):
    text = listing(cubin(KERNELS / source, *flags, arch=arch), *command)
    tree = grammar.parser(("listing",)).parse(text)
    rows = [row for row in tree.children if not isinstance(row, Token)]
    parsed = [parsed_instruction(row) for row in rows if row.data == "instruction"]
    sections = list(reader.read(text))
    read = [
        (
            address,
            read_guard(operation),
            operation.opcode,
            list(map(read_operand, operation.operands)),
            operation.annotation,
        )
        for section in sections
        for address, operation in zip(section.addresses, section.operations, strict=True)
    ]
    assert len(parsed) > 200
    assert parsed == read
    labels = {row.children[0].rstrip(":") for row in rows if row.data == "label"}
    assert labels == {label for section in sections for label in section.labels}

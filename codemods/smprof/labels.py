"""Turns a call that names an annotation into the new profiler's range."""

import libcst as cst

from smmigrate.codemods.python.program import Program
from smmigrate.codemods.training.row import Row


def to_range(row: Row, call: cst.Call, *, entered_at_once: bool) -> None:
    row.edits.replace(call.func, row.range_at(call, entered_at_once=entered_at_once))
    argument = call.args[0]
    if argument.keyword:
        row.edits.change(
            argument, lambda arg: arg.with_changes(keyword=None, equal=cst.MaybeSentinel.DEFAULT)
        )
    # A range raises on a label that is not a string.
    if not _is_text(row.program, argument.value, set()):
        row.edits.change(
            argument,
            lambda arg: arg.with_changes(value=cst.Call(cst.Name("str"), [cst.Arg(arg.value)])),
        )


def range_code(row: Row, call: cst.Call) -> str:
    """The same as text, for use in a new statement."""
    label = call.args[0].value
    code = row.program.code(label)
    text = code if _is_text(row.program, label, set()) else f"str({code})"
    return f"{row.range_at(call, entered_at_once=False)}({text})"


def _is_text(program: Program, node: cst.CSTNode | None, seen: set[cst.CSTNode]) -> bool:
    match node:
        case cst.SimpleString() | cst.FormattedString():
            return "b" not in node.prefix
        case cst.ConcatenatedString() | cst.BinaryOperation(operator=cst.Add() | cst.Modulo()):
            return _is_text(program, node.left, seen)
        case cst.IfExp():
            return all(_is_text(program, side, seen) for side in (node.body, node.orelse))
        case cst.Call(func=cst.Attribute(attr=cst.Name("format" | "join"), value=template)):
            return _is_text(program, template, seen)
        case cst.Call():
            return program.denotes(node.func, "builtins.str")
        case cst.Name() if node not in seen:
            values = [binding.value for binding in program.bindings(node)]
            return bool(values) and all(_is_text(program, v, seen | {node}) for v in values)
    return False

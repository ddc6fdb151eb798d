"""Adds a callback to those that a call is given already."""

from collections.abc import Sequence

import libcst as cst

from smmigrate.codemods.python.appending import with_argument, with_element
from smmigrate.codemods.python.program import Program
from smmigrate.codemods.python.syntax import is_none
from smmigrate.codemods.training.row import Row

_LISTED = '''\
def $name(callbacks):
    """None, one callback or several, as a list."""
    if callbacks is None:
        return []
    return list(callbacks) if hasattr(callbacks, "__iter__") else [callbacks]
'''
_WITH_CALLBACK = '''\
def $name(callback, /, callbacks=None, **others):
    """The same keyword arguments, with one more callback."""
    return {{**others, "callbacks": [*{listed}(callbacks), callback]}}
'''
_PARENTHESES = ([cst.LeftParen()], [cst.RightParen()])


def argument(call: cst.Call, keyword: str, position: int | None = None) -> cst.Arg | None:
    """The argument that is seen to be this parameter's."""
    for index, arg in enumerate(call.args):
        by_position = index == position and not any(a.star for a in call.args[: index + 1])
        if arg.keyword.value == keyword if arg.keyword else by_position:
            return arg
    return None


def can_add_callback(call: cst.Call, position: int | None) -> bool:
    """False where `*args` may hold the callbacks. `position` is None for a keyword-only one."""
    hidden = position is not None and any(arg.star == "*" for arg in call.args)
    return not hidden or argument(call, "callbacks", position) is not None


def add_callback(row: Row, call: cst.Call, position: int | None, code: str) -> None:
    """Add the expression `code` last. A list that the script keeps is copied, never changed."""
    edits, callback = row.edits, cst.parse_expression(code)
    given = argument(call, "callbacks", position)
    if given is None and any(arg.star == "**" for arg in call.args):
        merger = _merger(row, call)
        edits.change(call, lambda new: _through(merger, callback, new))
    elif given is None:
        edits.change(call, lambda new: with_argument(new, "callbacks", f"[{code}]"))
    elif is_none(given.value):
        edits.replace(given.value, f"[{code}]")
    elif isinstance(given.value, cst.List | cst.Tuple):
        edits.change(given.value, lambda new: with_element(new, callback))
    else:
        plain = _is_sequence(row.program, given.value)
        listed = None if plain else row.definition("_listed", _LISTED).name_at(call)
        edits.change(given, lambda arg: arg.with_changes(value=_after(arg.value, listed, callback)))


def add_to_settings(row: Row, settings: cst.BaseExpression, code: str) -> None:
    """Add the expression `code` to the "callbacks" of a mapping, which may be None."""
    if is_none(settings):
        row.edits.replace(settings, f'{{"callbacks": [{code}]}}')
        return
    merger, callback = cst.Name(_merger(row, settings)), cst.Arg(cst.parse_expression(code))

    def merged(old: cst.BaseExpression) -> cst.Call:
        if not isinstance(old, cst.Dict):
            old = cst.BooleanOperation(_grouped(old), cst.Or(), cst.Dict([]), *_PARENTHESES)
        return cst.Call(merger, [callback, cst.Arg(old, star="**")])

    row.edits.change(settings, merged)


def _grouped(node: cst.BaseExpression) -> cst.BaseExpression:
    if isinstance(node, cst.IfExp) and not node.lpar:
        return node.with_changes(lpar=_PARENTHESES[0], rpar=_PARENTHESES[1])
    return node


def _merger(row: Row, at: cst.CSTNode) -> str:
    text = _WITH_CALLBACK.format(listed=row.definition("_listed", _LISTED).name_at(at))
    return row.definition("_with_callback", text).name_at(at)


def _is_sequence(program: Program, node: cst.CSTNode) -> bool:
    values: list[cst.CSTNode | None] = [b.value for b in program.bindings(node)] or [node]
    return all(isinstance(value, cst.List | cst.Tuple | cst.ListComp) for value in values)


def _after(old: cst.BaseExpression, listed: str | None, new: cst.BaseExpression) -> cst.List:
    first = cst.Call(cst.Name(listed), [cst.Arg(old)]) if listed else old
    return cst.List([cst.StarredElement(first), cst.Element(new)])


def _through(merger: str, callback: cst.BaseExpression, call: cst.Call) -> cst.Call:
    """Pass the arguments from the first `**` to the last through `merger`."""
    args: Sequence[cst.Arg] = call.args
    starred = [index for index, arg in enumerate(args) if arg.star == "**"]
    first, last = starred[0], starred[-1]
    bare = cst.Arg(args[last].value, star="**")
    merged = cst.Call(cst.Name(merger), [cst.Arg(callback), *args[first:last], bare])
    return call.with_changes(
        args=[*args[:first], args[last].with_changes(value=merged), *args[last + 1 :]]
    )

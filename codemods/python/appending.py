"""Adds a last argument or element, laid out like those before it."""

from typing import Any

import libcst as cst

_SPACE, _NOTHING = cst.SimpleWhitespace(" "), cst.SimpleWhitespace("")


def with_argument(call: cst.Call, keyword: str, code: str) -> cst.Call:
    equal = cst.AssignEqual(_NOTHING, _NOTHING)
    new = cst.Arg(cst.parse_expression(code), cst.Name(keyword), equal)
    if not call.args:
        return call.with_changes(args=[new])
    *others, last = call.args
    if isinstance(last.value, cst.GeneratorExp) and not last.value.lpar:
        value = last.value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
        last = last.with_changes(value=value)
    gap = _gap(others, call.whitespace_before_args)
    if isinstance(last.comma, cst.Comma):
        between, closing = _split(gap, last.comma.whitespace_after)
        new = new.with_changes(comma=cst.Comma(whitespace_after=closing))
    else:
        between, closing = _split(gap, last.whitespace_after_arg)
        new = new.with_changes(whitespace_after_arg=closing)
    last = last.with_changes(comma=_comma(last, between), whitespace_after_arg=_NOTHING)
    return call.with_changes(args=[*others, last, new])


def with_element(holder: Any, value: cst.BaseExpression) -> cst.CSTNode:
    """`holder` is a list, or a tuple in parentheses."""
    new = cst.Element(value)
    grown: cst.CSTNode = holder.with_changes(elements=[new])
    if not holder.elements:
        return grown
    *others, last = holder.elements
    is_list = isinstance(holder, cst.List)
    left, right = (
        (holder.lbracket, holder.rbracket) if is_list else (holder.lpar[-1], holder.rpar[0])
    )
    between, closing = _split(_gap(others, left.whitespace_after), right.whitespace_before)
    if isinstance(last.comma, cst.Comma) and isinstance(closing, cst.ParenthesizedWhitespace):
        new = new.with_changes(comma=cst.Comma())
    right = right.with_changes(whitespace_before=closing)
    ending = {"rbracket": right} if is_list else {"rpar": [right, *holder.rpar[1:]]}
    elements = [*others, last.with_changes(comma=_comma(last, between)), new]
    return grown.with_changes(elements=elements, **ending)


def _comma(item: Any, after: Any) -> cst.Comma:
    comma = item.comma if isinstance(item.comma, cst.Comma) else cst.Comma()
    return comma.with_changes(whitespace_after=after)


def _gap(others: list[Any], opening: Any) -> Any:
    """What stands before the last item."""
    return others[-1].comma.whitespace_after if others else opening


def _split(gap: Any, closing: Any) -> tuple[Any, Any]:
    """What goes before and after a new item. A comment stays on the line that it ended."""
    on_own_line = isinstance(gap, cst.ParenthesizedWhitespace)
    if not isinstance(closing, cst.ParenthesizedWhitespace):
        plain = {"first_line": cst.TrailingWhitespace(), "empty_lines": ()}
        return gap.with_changes(**plain) if on_own_line else _SPACE, closing
    if not on_own_line:
        return _SPACE, closing
    between = gap.with_changes(first_line=closing.first_line, empty_lines=())
    return between, closing.with_changes(first_line=cst.TrailingWhitespace())

"""Work out a launcher's values from its text. Nothing in it is ever run."""

import ast
import json
import operator
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from smmigrate.errors import UserError
from smmigrate.files import decode_text

LARGEST_SCRIPT = 5 * 1024 * 1024
_MOST_STEPS = 20_000
_LONGEST_TEXT = 10_000
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_PURE: dict[str, Callable[..., Any]] = {
    "int": int,
    "float": float,
    "str": str,
    "os.path.abspath": lambda path: path,
    "os.path.realpath": lambda path: path,
    "os.path.dirname": os.path.dirname,
    "os.path.join": os.path.join,
    "pathlib.Path": Path,
}
_MUTATORS = {"update", "append", "extend", "insert", "pop", "remove", "setdefault", "clear"}


class Unknown(Exception):
    """Only running the script would tell."""


class Script:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.nodes = list(ast.walk(_parse(path)))
        self.packages: set[str] = set()
        self._steps = 0
        self._imports: dict[str, str] = {}
        # Scopes are not told apart: a name has a value only if the whole file gives it just one.
        self._bindings: dict[str, list[ast.expr | None]] = defaultdict(list)
        assigned: dict[ast.AST, ast.expr | None] = {}
        for node in self.nodes:
            if isinstance(node, ast.Assign):
                assigned |= dict.fromkeys(node.targets, node.value)
            elif isinstance(node, ast.AnnAssign):
                assigned[node.target] = node.value
            self._note(node, assigned.get(node))

    def _note(self, node: ast.AST, value: ast.expr | None) -> None:
        match node:
            case ast.Import(names=names):
                self.packages |= {each.name.partition(".")[0] for each in names}
                self._imports |= {each.asname: each.name for each in names if each.asname}
            case ast.ImportFrom(module=module, names=names):
                self.packages.add((module or "").partition(".")[0])
                self._imports |= {a.asname or a.name: f"{module}.{a.name}" for a in names}
            case ast.Name(id=name, ctx=ast.Store()):
                self._bindings[name].append(value)
            case ast.arg(arg=name) | ast.Subscript(ast.Name(id=name), _, ast.Store() | ast.Del()):
                self._bindings[name].append(None)
            case ast.Attribute(value=ast.Name(id=name), attr=method) if method in _MUTATORS:
                self._bindings[name].append(None)

    def dotted(self, node: ast.expr) -> str:
        """With the import spelt out: sagemaker.pytorch.PyTorch."""
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self._imports.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def resolved(self, node: ast.expr) -> ast.expr:
        """The expression that a name stands for, or else the node itself."""
        seen = set()
        while isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            bound = self._bindings.get(node.id, [])
            if len(bound) != 1 or bound[0] is None:
                break
            node = bound[0]
        return node

    def entries(self, node: ast.expr) -> tuple[dict[str, ast.expr], list[ast.expr]]:
        """A dict's entries or a call's keywords, and the parts that cannot be read."""
        self._step()
        pairs: list[tuple[ast.expr | None, ast.expr]]
        node = self.resolved(node)
        if isinstance(node, ast.Dict):
            pairs = list(zip(node.keys, node.values, strict=True))
        elif isinstance(node, ast.Call):
            pairs = [(ast.Constant(k.arg) if k.arg else None, k.value) for k in node.keywords]
        else:
            raise Unknown
        found: dict[str, ast.expr] = {}
        unread: list[ast.expr] = []
        for key, value in pairs:
            try:
                more, rest = ({str(self.value(key)): value}, []) if key else self.mapping(value)
            except (Unknown, RecursionError):
                more, rest = {}, [key or value]
            found |= more
            unread += rest
        return found, unread

    def mapping(self, node: ast.expr) -> tuple[dict[str, ast.expr], list[ast.expr]]:
        call = self.resolved(node)
        if isinstance(call, ast.Call) and (self.dotted(call.func) != "dict" or call.args):
            raise Unknown
        return self.entries(node)

    def value(self, node: ast.expr) -> Any:
        self._step()
        try:
            found = self._value(self.resolved(node))
        except (ArithmeticError, LookupError, TypeError, ValueError, RecursionError) as error:
            raise Unknown from error
        if isinstance(found, str) and len(found) > _LONGEST_TEXT:
            raise Unknown
        return found

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str() | int() | float() | None):
                return node.value
            case ast.Name(id="__file__"):
                return os.path.abspath(self.path)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(item) for item in items]
            case ast.UnaryOp(op=ast.USub()):
                return -self.value(node.operand)
            case ast.BinOp() if type(node.op) in _ARITHMETIC:
                left, right = self.value(node.left), self.value(node.right)
                if isinstance(node.op, ast.Mult) and max(abs(left), abs(right)) > 1e18:
                    raise Unknown
                return _ARITHMETIC[type(node.op)](left, right)
            case ast.IfExp():
                return self.value(node.body if self.value(node.test) else node.orelse)
            case ast.Call(func=ast.Attribute(value=owner, attr="format"), keywords=[]):
                return _formatted(self.value(owner), [self.value(each) for each in node.args])
            case ast.JoinedStr(values=parts):
                return "".join(str(self.value(part)) for part in parts)
            case ast.FormattedValue(conversion=-1, format_spec=None):
                return self.value(node.value)
            case ast.Subscript():
                return self.value(node.value)[self.value(node.slice)]
            case ast.Attribute(attr="parent") if isinstance(path := self.value(node.value), Path):
                return path.parent
            case ast.Call(func=ast.Attribute(value=owner, attr="resolve" | "absolute"), args=[]):
                return Path(self.value(owner))
            case ast.Call(keywords=[]) if self.dotted(node.func) in _PURE:
                return _PURE[self.dotted(node.func)](*map(self.value, node.args))
        found, unread = self.mapping(node)
        if unread:
            raise Unknown
        return {key: self.value(value) for key, value in found.items()}

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise Unknown


def _formatted(template: Any, values: list[Any]) -> str:
    """Only {} and {0}: other fields can reach attributes, or pad without limit."""
    if not isinstance(template, str) or "{" in re.sub(r"\{\d*\}", "", template):
        raise Unknown
    return template.format(*values)


def _parse(path: Path) -> ast.Module:
    try:
        if path.stat().st_size > LARGEST_SCRIPT:
            raise UserError(f"{path} is over {LARGEST_SCRIPT >> 20} MiB. Name a smaller script.")
        data = path.read_bytes()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return _notebook(data) if path.suffix.lower() == ".ipynb" else ast.parse(_text(data))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}. Check the path.") from error
    except SyntaxError as error:
        raise UserError(
            f"{path}, line {error.lineno or 1}: this Python cannot read it ({error.msg}). "
            "Correct that, or name another script."
        ) from error
    except (ValueError, LookupError, TypeError, RecursionError, MemoryError) as error:
        raise UserError(f"{path} is no Python script or notebook. Name one.") from error


def _text(data: bytes) -> str:
    try:
        return decode_text(data)
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _notebook(data: bytes) -> ast.Module:
    """The code cells that are Python, once their magics and shell lines are taken out."""
    body: list[ast.stmt] = []
    for cell in json.loads(data)["cells"]:
        code = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
        if code.lstrip().startswith("%%") and not code.lstrip().startswith("%%time"):
            continue
        try:
            body += ast.parse(re.sub(r"(?m)^([ \t]*)[%!].*", r"\1pass", code)).body
        except SyntaxError:
            continue
    return ast.Module(body, [])

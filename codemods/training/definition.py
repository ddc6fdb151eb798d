"""A class or function that goes into the script, above its first use."""

import builtins
import json
import re
from string import Template

import libcst as cst

from smmigrate.codemods.options import Options
from smmigrate.codemods.python.context import Context
from smmigrate.codemods.python.imports import starts_cell
from smmigrate.codemods.python.layout import blank_lines
from smmigrate.codemods.python.program import Program

_MODULE = re.compile(r"\$\$|\$(\w+)")
# A function or method: its first lines, its body's indent, and its body.
_FUNCTION = re.compile(r'^(( *)def .*:\n(?: +""".*"""\n)?)((?:\2 +.*\n|\n)*)', re.MULTILINE)
_CALL = re.compile(r"(?<![\w.$])(?<!def )(\w+)\(")
_HIDDEN_BY_NUMPY = ("all", "any", "max", "min", "sum")  # After `from numpy import *`.
_DEFAULT_FOLDER = '$os.path.join($os.environ.get("SM_OUTPUT_DATA_DIR", "."), "tensorboard", "logs")'


class Definition:
    """In `text`, `$name` is what it defines, and any other `$word` is that module.

    A module that the script imports lazily is imported in each function that needs it, so only
    a module of the standard library may be used outside one. With `instance`, the class gets its
    one instance, which is then what the script uses.
    """

    def __init__(self, context: Context, name: str, text: str, instance: str | None = None) -> None:
        self._context, self.text = context, _with_real_builtins(context.program, text)
        self._defined = context.program.fresh_name(name)
        self._users: list[cst.CSTNode] = []
        self.name = context.program.fresh_name(instance) if instance else self._defined

    def name_at(self, node: cst.CSTNode) -> str:
        """The name, for new code at `node`. A definition that nothing names is left out."""
        self._users.append(node)
        return self.name

    @property
    def first_user(self) -> cst.CSTNode | None:
        program = self._context.program
        first = min(self._users, key=program.start.__getitem__, default=None)
        return first and program.top_statement(first)

    def statements(self, names: dict[str, str | None]) -> list[cst.BaseStatement]:
        """`names` has what the script calls each module, or None where it has no global name."""
        module = self._context.program.module
        lazy = {module for module, name in names.items() if name is None}
        text = Template(_with_local_imports(self.text, lazy)).substitute(
            {module: name or module for module, name in names.items()}, name=self._defined
        )
        outside = lazy.intersection(_modules(_FUNCTION.sub("", self.text)))
        lines = [*(f"import {name}" for name in sorted(outside)), text]
        if self.name != self._defined:
            lines.append(f"{self.name} = {self._defined}()")
        indented = [line.replace("    ", module.default_indent) for line in lines]
        return [cst.parse_statement(line, module.config_for_parsing) for line in indented]


def insert(context: Context, definitions: list[Definition]) -> None:
    """Insert together, in this order, those that are used."""
    program, edits = context.program, context.edits
    users = {each: user for each in definitions if (user := each.first_user)}
    if not users:
        return
    first_user = min(users.values(), key=program.start.__getitem__)
    modules = _modules("".join(each.text for each in users))
    names = {module: context.imports.global_name(module, first_user) for module in modules}
    first, *rest = [line for each in users for line in each.statements(names)]
    above = [line for line in program.module.body if program.precedes(line, first_user)]
    if above and not starts_cell(above[-1]):
        first = first.with_changes(leading_lines=blank_lines(2))
    if above:
        edits.insert_after(above[-1], first, *rest)
    else:
        rest = [line.with_changes(leading_lines=blank_lines(2)) for line in rest]
        edits.before[first_user] = (first, *rest, *edits.before.get(first_user, ()))


def trace_folder(options: Options) -> str:
    """Where traces go, as an expression in a definition's text."""
    if options.trace_dir is None:
        return _DEFAULT_FOLDER
    # ASCII fits every source encoding, and a run of spaces must not be taken for an indent.
    folder = options.trace_dir
    literal = json.dumps(folder) if folder.isascii() else ascii(folder)
    return literal.replace("  ", " \\x20").replace("$", "$$")


def _with_real_builtins(program: Program, text: str) -> str:
    """A script may have a global of its own called `next`, `range` or `type`."""
    scopes = program.scopes
    hidden = {binding.name for binding in scopes.bindings if program.is_global(binding)}
    hidden.update(_HIDDEN_BY_NUMPY if scopes.star_imports else ())
    hidden.intersection_update(vars(builtins))
    return _CALL.sub(lambda call: f"$builtins.{call[0]}" if call[1] in hidden else call[0], text)


def _modules(text: str) -> list[str]:
    return sorted(set(_MODULE.findall(text)) - {"", "name"})


def _with_local_imports(text: str, lazy: set[str]) -> str:
    def importing(function: re.Match[str]) -> str:
        header, indent, body = function.groups()
        lines = "".join(f"{indent}    import {name}\n" for name in _modules(body) if name in lazy)
        return f"{header}{lines}\n{body}" if lines else function[0]

    return _FUNCTION.sub(importing, text)

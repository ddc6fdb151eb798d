"""Finds where a library's trainer is built, directly or through a subclass in this file."""

import libcst as cst

from smmigrate.codemods.python.program import Program
from smmigrate.codemods.training.frameworks import TRAINERS

_TRAINS = ("fit", "train", "hyperparameter_search")


def lineage(program: Program, node: cst.CSTNode) -> tuple[list[cst.ClassDef], set[str]]:
    """For a class or a name of one: the classes behind it in this file, and those imported."""
    classes: list[cst.ClassDef] = []
    imported: set[str] = set()
    pending, seen = [node], set()
    while pending:
        each = pending.pop()
        if each in seen:
            continue
        seen.add(each)
        if isinstance(each, cst.ClassDef):
            classes.append(each)
            pending += [base.value for base in each.bases if not base.keyword]
        elif isinstance(each, cst.IfExp):
            pending += [each.body, each.orelse]
        elif bindings := program.bindings(each):
            imported |= {binding.imported for binding in bindings if binding.imported}
            pending += [b.site for b in bindings if isinstance(b.site, cst.ClassDef)]
            pending += [b.value for b in bindings if b.value]
        else:
            imported |= program.qualified(each)
    return classes, imported


def library_bases(program: Program, node: cst.CSTNode) -> set[str]:
    """The trainer libraries' classes that a class defined here derives from."""
    names = lineage(program, node)[1] if isinstance(node, cst.ClassDef) else set()
    return {name for name in names if name.partition(".")[0] in TRAINERS}


def built_from(program: Program, call: cst.Call, library: str, *endings: str) -> set[str]:
    """The classes of `library`, with names that end like this, of which `call` makes one."""
    return {
        name
        for name in lineage(program, call.func)[1]
        if TRAINERS.get(name.partition(".")[0]) == library and name.endswith(endings)
    }


def has_own_constructor(program: Program, call: cst.Call) -> bool:
    """True if a class from elsewhere, or an `__init__` here, decides what `call` may be given."""
    classes, imported = lineage(program, call.func)
    foreign = {name.partition(".")[0] for name in imported} - {*TRAINERS, "builtins"}
    return bool(foreign) or any(
        isinstance(member, cst.FunctionDef) and member.name.value == "__init__"
        for each in classes
        for member in each.body.body
    )


def may_train(program: Program, call: cst.Call) -> bool:
    """False for a trainer that is seen only to evaluate or predict."""
    binding = program.assigned(call)
    if binding and (program.is_attribute(binding) or not program.reads(binding)):
        return True
    uses = [program.parent[use] for use in (program.reads(binding) if binding else [call])]
    return any(not isinstance(use, cst.Attribute) or use.attr.value in _TRAINS for use in uses)


def variable(program: Program, call: cst.Call) -> str | None:
    """What holds the new trainer on the next line, if anything does."""
    binding, line = program.assigned(call), program.statement(call)
    alone = not isinstance(line, cst.SimpleStatementLine) or len(line.body) == 1
    return program.code(binding.target) if binding and alone else None

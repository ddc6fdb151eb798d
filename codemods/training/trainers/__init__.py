"""Profilers for scripts whose loop belongs to Lightning or to Hugging Face's Trainer."""

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training.loops import find_training
from smmigrate.codemods.training.row import Row
from smmigrate.codemods.training.trainers.hugging_face import HuggingFace
from smmigrate.codemods.training.trainers.lightning import Lightning
from smmigrate.codemods.training.trainers.sites import library_bases


def choose(context: Context) -> Row | None:
    """The row for a trainer that is built here, unless the script has a loop of its own."""
    program = context.program
    rows = [
        kind(context, f"the script trains with {kind.library}'s Trainer")
        for kind in (Lightning, HuggingFace)
    ]
    row = next((row for row in rows if row.trains_here()), None)
    if row is None:
        return None
    # A loop in a hook, such as a GAN's critic loop, is part of the trainer's step.
    loops = find_training(context.edits).loops
    hooked = [any(library_bases(program, o) for o in program.ancestors(loop)) for loop in loops]
    return row if all(hooked) else None

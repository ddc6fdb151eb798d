"""Profilers for TensorFlow, Keras, JAX and torch_xla."""

from smmigrate.codemods.python.context import Context
from smmigrate.codemods.training.row import Row


def choose(context: Context) -> Row | None:
    """The row for the framework that trains here. None leaves the script to the PyTorch rows."""
    return None

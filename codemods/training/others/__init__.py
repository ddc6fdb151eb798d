"""Profilers for TensorFlow, Keras, JAX and torch_xla."""

from smmigrate.codemods.training.others.choice import choose

__all__ = ["choose"]

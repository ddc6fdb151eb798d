"""The rows for a hand-written loop in TensorFlow, JAX, Keras or torch_xla."""

from smmigrate.codemods.training.loop_row import LoopRow
from smmigrate.codemods.training.loops import Training
from smmigrate.codemods.training.others.gradients import find_gradient_training
from smmigrate.codemods.training.others.rows import (
    BackendRow,
    OnAnyBackend,
    OnJax,
    OnTensorFlow,
    OnTorch,
    OnXla,
)


class GradientLoop(BackendRow, LoopRow):
    def find_training(self) -> Training:
        return find_gradient_training(self.edits)

    def recorder_text(self) -> str:
        return self.code.text(self.title)


class TensorFlowLoop(OnTensorFlow, GradientLoop):
    pass


class JaxLoop(OnJax, GradientLoop):
    pass


class KerasLoopOnTorch(OnTorch, GradientLoop):
    pass


class KerasLoop(OnAnyBackend, GradientLoop):
    pass


class XlaLoop(OnXla, LoopRow):
    def recorder_text(self) -> str:
        xla_range = self.range_maker(self.training.loops[0])
        return self.code.text(self.title, xla_range=xla_range)

"""The row for Hugging Face's Trainer, its subclasses and TRL's trainers."""

import libcst as cst

from smmigrate.codemods.training.callbacks import add_callback, argument
from smmigrate.codemods.training.trainers import sites
from smmigrate.codemods.training.trainers.trainer_row import HIDDEN_CALLBACKS, TrainerRow

_CALLBACK = '''\
def $name():
    """A callback that profiles a few of the Trainer's steps."""
    from transformers import TrainerCallback

    class ProfilerCallback(TrainerCallback):
HOOKS
        def __reduce__(self):  # So that the trainer can still be pickled.
            return $name, ()

    return ProfilerCallback()
'''
_TORCH_HOOKS = """\
        def on_step_begin(self, *args, **kwargs):
{start}

        def on_step_end(self, *args, **kwargs):  # Some of TRL's trainers call only this one.
{start}
            {profiler}.step()

        def on_train_end(self, *args, **kwargs):
            {profiler}.stop()
"""
_NVTX_HOOKS = """\
        updated = False

        def on_train_begin(self, *args, **kwargs):
            $atexit.register({ranges}.end_step)  # No hook runs after an exception.

        def on_step_begin(self, *args, **kwargs):  # A step holds the next one's fetch.
            {ranges}.end_step()
{start}
            {ranges}.begin("step")
            self.updated = False

        def on_pre_optimizer_step(self, *args, **kwargs):
            {ranges}.begin("optimizer")

        def on_optimizer_step(self, *args, **kwargs):
            {ranges}.end("optimizer")

        def on_step_end(self, args, state, control, **kwargs):
{start}  # Some of TRL's trainers call only this hook.
            {profiler}.step()
            if "step" not in {ranges}.open or control.should_evaluate or control.should_save:
                {ranges}.end_step()
            self.updated = True
            self.on_log(args, state, control)

        def on_log(self, args, state, control, **kwargs):  # With nothing else due, it fetches.
            if self.updated and "step" in {ranges}.open and not control.should_log:
                {ranges}.begin("data")

        def on_epoch_end(self, *args, **kwargs):
            {ranges}.end_step()

        def on_train_end(self, *args, **kwargs):
            {ranges}.end_step()
            {profiler}.stop()
"""
# Where `callbacks` stands differs by class and release, but in none is it among the first four.
_SURE_POSITIONS = 4
_NOT_TRAINERS = (".TFTrainer", ".DDPOTrainer", ".AlignPropTrainer")  # They only share the name.


class HuggingFace(TrainerRow):
    library = "Hugging Face"
    phases = ("step", "data", "optimizer")

    def find_sites(self) -> list[cst.Call]:
        program = self.program
        return [
            call
            for call in program.calls
            if (names := sites.built_from(program, call, self.library, "Trainer"))
            and all(_has_callbacks(name, call) for name in names)
            and sites.may_train(program, call)
        ]

    def refusal(self, site: cst.Call) -> str | None:
        if self._takes_keyword(site) or sites.variable(self.program, site):
            return super().refusal(site)
        return HIDDEN_CALLBACKS

    def callback_text(self, site: cst.Call) -> str:
        return _CALLBACK.replace("HOOKS", _NVTX_HOOKS if self.uses_nvtx else _TORCH_HOOKS)

    def attach(self, site: cst.Call, callback: str) -> None:
        trainer = sites.variable(self.program, site)
        hidden = any(arg.star for arg in site.args) and not argument(site, "callbacks")
        if trainer and (hidden or not self._takes_keyword(site)):
            self.edits.insert_after(site, f"{trainer}.add_callback({callback})")
        else:
            add_callback(self, site, None, callback)

    def _takes_keyword(self, site: cst.Call) -> bool:
        if sites.has_own_constructor(self.program, site):
            return False
        positional = [arg for arg in site.args if not arg.keyword and arg.star != "**"]
        in_sight = len(positional) <= _SURE_POSITIONS and not any(arg.star for arg in positional)
        return in_sight or argument(site, "callbacks") is not None


def _has_callbacks(name: str, call: cst.Call) -> bool:
    if name.endswith(".PPOTrainer"):  # It became a Trainer when it gained this parameter.
        return argument(call, "train_dataset") is not None
    return not name.endswith(_NOT_TRAINERS)

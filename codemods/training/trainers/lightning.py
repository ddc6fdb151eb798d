"""The row for Lightning's Trainer and LightningCLI, under either name of the package.

It adds a callback. Lightning's PyTorchProfiler stops training if its folder cannot be written,
cannot be sent to a spawned worker once it has a schedule, and does not repeat one.
"""

import libcst as cst

from smmigrate.codemods.python.appending import with_argument
from smmigrate.codemods.python.syntax import string_value
from smmigrate.codemods.training.callbacks import add_callback, add_to_settings, argument
from smmigrate.codemods.training.trainers import sites
from smmigrate.codemods.training.trainers.trainer_row import HIDDEN_CALLBACKS, TrainerRow

_CALLBACK = '''\
def $name():
    """A callback that profiles a few of the Trainer's steps."""
BASE

    class ProfilerCallback(Callback):
HOOKS
        on_exception = on_train_end

        def __reduce__(self):  # A spawned worker builds its own.
            return $name, ()

    return ProfilerCallback()
'''
_COUNT_STEP = """\
        def on_train_batch_end(self, trainer, module, outputs, batch, batch_idx, *args, **kwargs):
            if (batch_idx + 1) % trainer.accumulate_grad_batches == 0 or trainer.is_last_batch:
                {profiler}.step()
"""
_TORCH_HOOKS = """\
        def on_train_batch_start(self, *args, **kwargs):
{start}

COUNT_STEP
        def on_train_end(self, *args, **kwargs):
            {profiler}.stop()
""".replace("COUNT_STEP", _COUNT_STEP)
_NVTX_HOOKS = """\
        def on_train_start(self, trainer, *args, **kwargs):  # Only its profiler hears of a fetch.
            trainer.profiler.start = self.marking(trainer.profiler.start, {ranges}.begin)
            trainer.profiler.stop = self.marking(trainer.profiler.stop, {ranges}.end)

        def marking(self, method, mark):
            def marked(action_name):
                if action_name.endswith("train_dataloader_next"):
                    mark("data")
                return method(action_name)

            return marked

        def on_train_batch_start(self, *args, **kwargs):  # A step holds the next one's fetch.
            {ranges}.end_step()
{start}
            {ranges}.begin("step")
            {ranges}.begin("forward")

        def on_before_backward(self, *args, **kwargs):
            {ranges}.end("forward", "optimizer")
            {ranges}.begin("backward")

        def on_after_backward(self, *args, **kwargs):
            {ranges}.end("backward")

        def on_before_optimizer_step(self, *args, **kwargs):
            {ranges}.end("forward")
            {ranges}.begin("optimizer")

COUNT_STEP\
            {ranges}.end("forward", "optimizer")

        def on_validation_start(self, *args, **kwargs):
            {ranges}.end_step()

        on_train_epoch_end = on_validation_start

        def on_train_end(self, trainer, *args, **kwargs):
            {ranges}.end_step()
            {profiler}.stop()
            trainer.profiler.__dict__.pop("start", None)
            trainer.profiler.__dict__.pop("stop", None)
""".replace("COUNT_STEP", _COUNT_STEP)
_MODULES = {"lightning": "lightning.pytorch", "pytorch_lightning": "pytorch_lightning"}
_DEFAULTS = "trainer_defaults"
_CLI_POSITIONS = 5  # LightningCLI has at least this many parameters before trainer_defaults.


class Lightning(TrainerRow):
    library = "Lightning"
    phases = ("step", "data", "forward", "backward", "optimizer")

    def find_sites(self) -> list[cst.Call]:
        return [
            call
            for call in self.program.calls
            if self._is_cli(call) or (self._packages(call) and sites.may_train(self.program, call))
        ]

    def existing_profiler(self) -> cst.CSTNode | None:
        program = self.program
        values = [arg.value for site in self.sites if (arg := argument(site, "profiler"))]
        values += [b.value for each in values for b in program.bindings(each) if b.value]
        texts = [text for value in values for text in program.find(cst.SimpleString, value)]
        named = [text for text in texts if (string_value(text) or "").lower() in ("pytorch", "xla")]
        return super().existing_profiler() or next(iter(named), None)

    def refusal(self, site: cst.Call) -> str | None:
        if self._base(site) is None or self._base(site) != self._base(self.sites[0]):
            return (
                "this may be lightning or pytorch_lightning, whose callbacks do not mix, so no "
                "profiler is added; import just one and run again with --instrument"
            )
        if self._takes_keyword(site) or (not self._is_cli(site) and self._variable(site)):
            return super().refusal(site)
        if self._is_cli(site):
            return (
                f"it cannot be seen where this takes {_DEFAULTS}, so no profiler is added; pass "
                "that by keyword and run again with --instrument, or use --trainer.profiler=pytorch"
            )
        return HIDDEN_CALLBACKS

    def callback_text(self, site: cst.Call) -> str:
        hooks = _NVTX_HOOKS if self.uses_nvtx else _TORCH_HOOKS
        return _CALLBACK.replace("HOOKS", hooks).replace("BASE", f"    {self._base(site)}")

    def attach(self, site: cst.Call, callback: str) -> None:
        if not self._takes_keyword(site):
            self.edits.insert_after(site, f"{self._variable(site)}.callbacks.append({callback})")
        elif not self._is_cli(site):
            add_callback(self, site, None, callback)
        elif defaults := argument(site, _DEFAULTS):
            # LightningCLI adds these callbacks to those of its configuration file.
            add_to_settings(self, defaults.value, callback)
        else:
            code = f'{{"callbacks": [{callback}]}}'
            self.edits.change(site, lambda call: with_argument(call, _DEFAULTS, code))

    def _is_cli(self, call: cst.Call) -> bool:
        return bool(sites.built_from(self.program, call, self.library, ".LightningCLI"))

    def _packages(self, call: cst.Call) -> set[str]:
        endings = (".Trainer", ".Trainer.from_argparse_args", ".LightningCLI")
        names = sites.built_from(self.program, call, self.library, *endings)
        return {name.partition(".")[0] for name in names}

    def _variable(self, site: cst.Call) -> str | None:
        return sites.variable(self.program, site)

    def _takes_keyword(self, site: cst.Call) -> bool:
        positional = [arg for arg in site.args if not arg.keyword and arg.star != "**"]
        own = sites.has_own_constructor(self.program, site)
        if self._is_cli(site):
            in_sight = len(positional) <= _CLI_POSITIONS and not any(a.star for a in site.args)
            return argument(site, _DEFAULTS) is not None or (in_sight and not own)
        # Only Lightning 1 takes any by position: from_argparse_args its namespace.
        return not own and len(positional) <= 1 and not any(arg.star for arg in positional)

    def _base(self, site: cst.Call) -> str | None:
        """The line that gets the Callback class of this trainer's own package."""
        program, packages = self.program, self._packages(site)
        if len(packages) == 1:
            return f"from {_MODULES[packages.pop()]} import Callback"
        owner = site.func.value if isinstance(site.func, cst.Attribute) else site.func
        bindings = program.bindings(owner)
        is_package = program.qualified(owner) <= {*_MODULES, *_MODULES.values()}
        if is_package and bindings and all(map(program.is_global, bindings)):
            return f"Callback = {program.code(owner)}.Callback"
        return None

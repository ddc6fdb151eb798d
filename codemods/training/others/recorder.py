"""The code that goes into a script whose profiler takes no schedule."""

from dataclasses import dataclass
from enum import Enum
from textwrap import indent

from smmigrate.codemods.options import Options
from smmigrate.codemods.training.definition import trace_folder
from smmigrate.codemods.training.others.backends import TENSORFLOW, TORCH, Backend
from smmigrate.codemods.training.torch_profiler import FORKED, WATCH_FORKS

_RECORDER = '''\
class $name:
    """Records a few training steps with {title}, once per process."""

    window = thread = None

{driving}

    def stop(self):
        if self.thread is $threading.current_thread():
            self.window.close()

    def __reduce__(self):  # A worker process gets a new one.
        return type(self), ()

{forked}\
    def record(self):
        """Each `yield` lets one training step run."""
        step = 0
        try:
            yield from range({skip})  # Compiling and warming up.
            folder = {folder}
            rank = $os.environ.get("RANK") or $os.environ.get("OMPI_COMM_WORLD_RANK")
{body}
        except GeneratorExit:
            if step {unrecorded} {skip}:
                print("Nothing recorded: too few training steps to profile.", file=$sys.stderr)
        except Exception as error:  # A lost trace must not stop training.
            print(f"No trace: {{error}}", file=$sys.stderr)
'''
# Where several threads train, the first is recorded. A generator cannot serve two at once.
_OPEN = """\
    if self.window is None:
        self.window, self.thread = self.record(), $threading.current_thread()
        $atexit.register(self.window.close)"""
_ADVANCE = """\
    if self.thread is $threading.current_thread():
        next(self.window, None)"""
_FROM_A_LOOP = f"def start(self):\n{_OPEN}\n        self.step()\n\ndef step(self):\n{_ADVANCE}"
_FROM_KERAS = f"def step(self):\n{_OPEN}\n{_ADVANCE}"
_FORKED = FORKED.format(exit_hook="self.window.close") + "\n"
_UNLESS_KERAS_2 = """\
if step > {first} and not hasattr({keras}, "ops"):  # Keras 2 marks these itself.
    yield
    continue
with {marker}:"""
_RANGE = '''\
def $name(label):
    """A named range for the profiler of the framework that is running."""
{branches}
    return $contextlib.nullcontext()
'''
_XLA_RANGE = '''\
@$contextlib.contextmanager
def $name(label, **stats):
    """torch_xla's Trace, less the scope inside which mark_step() raises."""
{guard}\
    import torch_xla.debug.profiler as xp

    trace = xp.Trace(label, **stats)
    with trace:
        trace.scope = None
        yield
'''
_WITHOUT_XLA = '    if "torch_xla" not in $sys.modules:\n        yield\n        return\n'


class Presence(Enum):
    """How the inserted code knows that a framework is running. Each value is that test."""

    CERTAIN = ""
    KERAS_BACKEND = '$keras.backend.backend() == "{}"'
    # Importing Keras any sooner could settle its back end before the script does.
    LATE_KERAS_BACKEND = (
        '"keras" in $sys.modules and $sys.modules["keras"].backend.backend() == "{}"'
    )
    IF_LOADED = '"{}" in $sys.modules'


def skipped_steps(options: Options) -> int:
    """The first step compiles, so no schedule records it."""
    return max(1, options.schedule.wait + options.schedule.warmup)


def _rank_lines(backend: Backend, module: str, options: Options) -> list[str]:
    """They return in a process that is not to be profiled."""
    leave = [f"if rank not in {list(options.ranks)}:\n    return"] if options.ranks else []
    return [backend.rank.format(m=module), *leave]


@dataclass(frozen=True)
class Recorder:
    backends: tuple[Backend, ...]
    presence: Presence
    options: Options

    def text(self, title: str, *, keras: str = "", xla_range: str = "") -> str:
        """With `keras`, the module of a fit(), step() is called as each batch begins."""
        late = max(backend.late_steps for backend in self.backends)
        skip = skipped_steps(self.options) + late
        bodies = {each: self._body(each, skip, keras, xla_range) for each in self.backends}
        otherwise = f'else:\n    raise RuntimeError("{self._absence()}")'
        body = "\n".join(bodies.values())
        if self.presence is not Presence.CERTAIN:
            body = f"{self._branches(bodies, 'elif')}\n{otherwise}"
        return _RECORDER.format(
            title=title,
            driving=indented(_FROM_KERAS if keras else _FROM_A_LOOP, 1),
            forked=indented(_FORKED, 1) if TORCH in self.backends else "",
            skip=skip,
            folder=trace_folder(self.options),
            body=indented(body, 3),
            unrecorded="<" if keras else "<=",
        )

    def range_text(self) -> str:
        bodies = {
            backend: f"return {backend.range_function.format(m=backend.package)}(label)"
            for backend in self.backends
        }
        return _RANGE.format(branches=indented(self._branches(bodies, "if"), 1))

    def xla_range_text(self) -> str:
        return _XLA_RANGE.format(guard="" if self.presence is Presence.CERTAIN else _WITHOUT_XLA)

    def _absence(self) -> str:
        first, *others = self.backends
        return "this back end has no profiler" if others else f"{first.package} is not in use"

    def _branches(self, bodies: dict[Backend, str], later: str) -> str:
        """A framework is imported only once it is known to be there."""
        return "\n".join(
            f"{later if index else 'if'} {self.presence.value.format(backend.package)}:\n"
            + indented(body if backend.imports else f"import {backend.package}\n\n{body}", 1)
            for index, (backend, body) in enumerate(bodies.items())
        )

    def _body(self, backend: Backend, skip: int, keras: str, xla_range: str) -> str:
        options, schedule = self.options, self.options.schedule
        module = f"${backend.package}" if self.presence is Presence.CERTAIN else backend.package
        names = {"m": module, "range": xla_range, "options": options}
        wait = backend.wait.format(**names)
        once = schedule.repeat == 1
        first, end = (
            (skip, skip + schedule.active) if once else ("first", f"first + {schedule.active}")
        )
        marker = backend.step_range.format(**names)
        marking = f"with {marker}:"
        if keras and backend is TENSORFLOW:
            marking = _UNLESS_KERAS_2.format(first=first, keras=keras, marker=marker)
        step = _joined(marking, indented(_joined("yield", wait), 1))
        steps = f"for step in range({first}, {end}):\n{indented(step, 1)}"
        # A run's folder is named for the second that it ends in, which two may share.
        folder = 'f"{folder}/rank{rank}"' if once else 'f"{folder}/rank{rank}/step{first}"'
        session = backend.session.format(folder=folder, steps=indented(steps, 1), **names)
        window = _joined(wait, session)
        if not once:
            gap = schedule.wait + schedule.warmup
            period = gap + schedule.active
            cycles = f"for first in range({skip}, {skip + period * schedule.repeat}, {period}):\n"
            window = cycles + indented(f"{window}\nyield from range({gap})", 1)
        refusals = backend.refusals.format(**names)
        imports = backend.imports and f"{backend.imports}\n"
        forks = WATCH_FORKS if backend is TORCH else ""
        return _joined(imports, *_rank_lines(backend, module, options), refusals, forks, window)


def indented(code: str, depth: int) -> str:
    return indent(code, "    " * depth)


def _joined(*parts: str) -> str:
    return "\n".join(filter(None, parts))

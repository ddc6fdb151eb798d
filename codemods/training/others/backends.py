"""How each framework records steps and names a range, as code for a definition's text."""

from dataclasses import dataclass

# A profiler that fails to write stays marked as running, and would make a later one raise.
_MAKE_FOLDER = "$os.makedirs(folder, exist_ok=True)\n"


@dataclass(frozen=True)
class Backend:
    """`{m}` is the framework's module, `{range}` its range, and `{options}` the command's."""

    package: str
    title: str
    range_function: str
    rank: str  # Sets `rank`, which a launcher may have set already.
    session: str  # Records the `{steps}` into `{folder}`.
    step_range: str  # A context manager that marks step number `step`.
    wait: str = ""  # Waits for the device.
    refusals: str = ""  # Raise where the profiler would crash the process, and not just raise.
    imports: str = ""  # What the other parts need in place of `{m}`.
    late_steps: int = 0  # How many steps after its Python a graph may be compiled.


TENSORFLOW = Backend(
    package="tensorflow",
    title="TensorFlow's profiler",
    range_function="{m}.profiler.experimental.Trace",
    rank=(
        'task = $json.loads($os.environ.get("TF_CONFIG") or "{{}}").get("task", {{}})\n'
        'rank = int(rank or task.get("index", 0))'
    ),
    session="with {m}.profiler.experimental.Profile({folder}):\n{steps}",
    step_range='{m}.profiler.experimental.Trace("train", step_num=step, _r=1)',
)
JAX = Backend(
    package="jax",
    title="jax.profiler",
    range_function="{m}.profiler.TraceAnnotation",
    rank="rank = int(rank or {m}.process_index())",
    session=_MAKE_FOLDER + "with {m}.profiler.trace({folder}):\n{steps}",
    step_range='{m}.profiler.StepTraceAnnotation("train", step_num=step)',
    wait="{m}.block_until_ready({m}.live_arrays())",
)
TORCH = Backend(
    package="torch",
    title="torch.profiler",
    range_function="{m}.profiler.record_function",
    rank=(
        "joined = {m}.distributed.is_available() and {m}.distributed.is_initialized()\n"
        "rank = {m}.distributed.get_rank() if joined else int(rank or 0)"
    ),
    session=(
        "with {m}.profiler.profile(\n"
        '    on_trace_ready={m}.profiler.tensorboard_trace_handler(folder, f"rank{{rank}}"),\n'
        "    record_shapes={options.record_shapes},\n"
        "    profile_memory={options.profile_memory},\n"
        "    with_stack={options.with_stack},\n"
        "):\n{steps}"
    ),
    step_range='{m}.profiler.record_function(f"ProfilerStep#{{step}}")',
    refusals=(
        "if $threading.current_thread() is not $threading.main_thread():\n"
        '    raise RuntimeError("outside the main thread, a profiler can crash torch")\n'
        "waiting = any(type(item) is {m}.profiler.profile for item in $gc.get_objects())\n"
        "if waiting or {m}.autograd._profiler_enabled():\n"
        '    raise RuntimeError("a second profiler would crash torch")'
    ),
)
XLA = Backend(
    package="torch_xla",
    title="torch_xla's profiler",
    range_function="{m}.debug.profiler.Trace",
    rank="rank = int(rank or xr.process_index())",
    session=_MAKE_FOLDER + "xp.start_trace({folder})\ntry:\n{steps}\nfinally:\n    xp.stop_trace()",
    # StepTrace would call mark_step(), and so change where graphs are cut.
    step_range='{range}("train", step_num=step, _r=1)',
    wait="xm.wait_device_ops()",
    imports=(
        "import torch_xla.core.xla_model as xm\n"
        "import torch_xla.debug.profiler as xp\n"
        "import torch_xla.runtime as xr"
    ),
    late_steps=1,  # A device loader launches one step's graph as it fetches the next batch.
)

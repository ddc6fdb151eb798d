"""torch.profiler, and the row for a hand-written PyTorch loop."""

from textwrap import indent

from smmigrate.codemods.options import Options
from smmigrate.codemods.training.definition import trace_folder
from smmigrate.codemods.training.loop_row import LoopRow

RECORD_FUNCTION = "torch.profiler.record_function"
RANK = """\
if $torch.distributed.is_available() and $torch.distributed.is_initialized():
    return $torch.distributed.get_rank()
return int($os.environ.get("RANK", 0))
"""
WATCH_FORKS = 'if $sys.platform == "linux":\n    $os.register_at_fork(after_in_child=self.forked)'
FORKED = '''\
def forked(self):
    """Skips torch's exit handlers, which hang a forked child once it has profiled."""
    import ctypes

    $atexit.unregister({exit_hook})
    libc = ctypes.CDLL(None)
    if hasattr(libc, "on_exit"):  # musl lacks it.
        libc.on_exit(libc._exit, None)
'''
_CLASS = '''\
class $name:
    """Records a few training steps with torch.profiler, once per process."""

    tried = False
    running = False

    def start(self):
        if self.tried:
            return
        self.tried = True
        # A second profiler would crash torch, and so would an exit in mid-recording.
        waiting = any(type(item) is $torch.profiler.profile for item in $gc.get_objects())
        if waiting or $torch.autograd._profiler_enabled():
            return
        $atexit.register(self.stop)
{watch_forks}
        activities = [$torch.profiler.ProfilerActivity.CPU]
        if $torch.cuda.is_available():
            activities.append($torch.profiler.ProfilerActivity.CUDA)
        self.prof = $torch.profiler.profile(
            activities=activities,
            schedule=$torch.profiler.schedule({schedule}),
            on_trace_ready=self.save,
            record_shapes={options.record_shapes},
            profile_memory={options.profile_memory},
            with_stack={options.with_stack},
        )
        self.prof.start()
        self.running = True

    def step(self):
{rank_filter}\
        if self.running:
            self.prof.step()

    def stop(self):
        if self.running:
            self.running = False
            self.prof.stop()
            if self.prof.step_num <= {unrecorded}:
                print("No trace: too few training steps to profile.", file=$sys.stderr)

{forked}\

    def rank(self):
{rank}\

    def save(self, prof):
        if prof.step_num <= {unrecorded}:
            return
        folder = {folder}
        try:
            $torch.profiler.tensorboard_trace_handler(folder, f"rank{{self.rank()}}")(prof)
        except Exception as error:  # A lost trace must not stop training.
            print(f"No trace: cannot write to {{folder}}: {{error}}", file=$sys.stderr)
'''
_RANK_FILTER = """\
        if self.running and self.rank() not in {ranks}:
            self.running = False
            self.prof.stop()
"""


def torch_recorder(options: Options) -> str:
    schedule = options.schedule
    return _CLASS.format(
        options=options,
        schedule=", ".join(f"{name}={count}" for name, count in vars(schedule).items()),
        unrecorded=schedule.wait + schedule.warmup,
        folder=trace_folder(options),
        watch_forks=indent(WATCH_FORKS, " " * 8),
        forked=indent(FORKED.format(exit_hook="self.stop"), " " * 4),
        rank=indent(RANK, " " * 8),
        rank_filter=_RANK_FILTER.format(ranks=list(options.ranks)) if options.ranks else "",
    )


class TorchLoop(LoopRow):
    rule = "torch-profiler"
    title = "torch.profiler"
    choices = ("torch",)
    range_function = RECORD_FUNCTION
    range_is_reusable = True

    def recorder_text(self) -> str:
        return torch_recorder(self.context.options)

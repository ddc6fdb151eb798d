"""A profiler that counts steps itself, since CUDA's start and stop take no schedule."""

from dataclasses import dataclass
from textwrap import indent

from smmigrate.codemods.options import Options

_CLASS = '''\
class $name:
    """Records a few training steps with {title}, once per process."""

    skip, active, repeat = {skip}, {schedule.active}, {schedule.repeat}
    steps = None
    running = recording = False

    def start(self):
        if self.steps is None:
            self.steps, self.running = 0, True
            $atexit.register(self.stop)
            self.advance()

    def step(self):
        if self.running:
            self.steps += 1

    def __enter__(self):
        return self

    def __exit__(self, *error):  # Between two steps, so that no range is cut in two.
        self.advance()

    def stop(self):
        if self.running and self.steps <= self.skip{chosen}:
            print("No trace: too few training steps to profile.", file=$sys.stderr)
        self.running = False
        self.advance()

    def advance(self):
        cycle, position = divmod(self.steps or 0, self.skip + self.active)
        self.running = self.running and cycle < self.repeat
        wanted = self.running and position >= self.skip{chosen}
        try:
            if wanted and not self.recording:
{begin}\
                self.recording = True
            elif self.recording and not wanted:
                self.recording = False
{end}\
        except Exception as error:  # A lost trace must not stop training.
            self.running = self.recording = False
            print(f"No trace: {{error}}", file=$sys.stderr)
{rank}\
'''


@dataclass(frozen=True)
class Window:
    """Each part is code as a `Definition` takes it, with no indent, and may use `self.rank()`."""

    title: str
    begin: str
    end: str
    rank: str  # The body of a method that returns this process's rank.

    def text(self, options: Options) -> str:
        """step() only counts, and each step is inside `with` the profiler."""
        ranks = options.ranks
        needs_rank = ranks or "self.rank()" in self.begin + self.end
        return _CLASS.format(
            title=self.title,
            schedule=options.schedule,
            skip=options.schedule.wait + options.schedule.warmup,
            chosen=f" and self.rank() in {list(ranks)}" if ranks else "",
            begin=_lines(self.begin, 4),
            end=_lines(self.end, 4),
            rank=f"\n    def rank(self):\n{_lines(self.rank, 2)}" if needs_rank else "",
        )


def _lines(code: str, depth: int) -> str:
    return code and indent(code.rstrip("\n") + "\n", "    " * depth)

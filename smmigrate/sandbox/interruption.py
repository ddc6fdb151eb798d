"""When an armed interruption falls due."""

import re

from smmigrate.sandbox.job_files import Listing

# Names that programs give a file until it is whole, and logs.
_NO_CHECKPOINT = re.compile(
    r"(^|/)(\.|te?mp[-_.]|events\.out\.tfevents)|\.(partial|part|te?mp|incomplete|lock|log)$", re.I
)
_QUIET_SECONDS = 0.5
_PATIENCE_SECONDS = 5


class Interruption:
    """After so many seconds of the script, or else after its first checkpoint."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds
        self._files: Listing = {}
        self._first_change: float | None = None
        self._last_change = 0.0

    def is_due(
        self, elapsed: float, files: Listing, restored: Listing, *, copying: bool = False
    ) -> bool:
        """`copying` holds the default one back, since a small job would always lose its trace."""
        if self.seconds is not None:
            return elapsed >= self.seconds
        files = {
            name: version
            for name, version in files.items()
            if restored.get(name) != version and not _NO_CHECKPOINT.search(name)
        }
        if files != self._files:
            self._files, self._last_change = files, elapsed
        if not files:
            return False
        if self._first_change is None:
            self._first_change = elapsed
        # A checkpoint can be many files, so wait for a lull. Some scripts never leave one.
        return (
            elapsed - self._last_change >= _QUIET_SECONDS and not copying
        ) or elapsed - self._first_change >= _PATIENCE_SECONDS

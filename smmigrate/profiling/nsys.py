"""Find Nsight Systems' command, and fit its flags to the installed version."""

from __future__ import annotations

import glob
import os
import re
import shutil
from pathlib import Path

# Where NVIDIA's installers and conda-forge leave it without adding it to PATH.
_PLACES = (
    "/usr/local/cuda/bin/nsys",
    "/opt/nvidia/nsight-systems*/*/bin/nsys",
    "/opt/nvidia/nsight-compute/*/host/target-linux-*/nsys",
    "$CONDA_PREFIX/nsight-compute*/host/target-linux-*/nsys",
    "$CONDA_PREFIX/nsight-compute/*/host/target-linux-*/nsys",
)
INSTALL_ADVICE = (
    "Install Nsight Systems from https://developer.nvidia.com/nsight-systems, or run "
    "`conda install -c conda-forge nsight-compute`, which holds a copy. "
    "Then put nsys on PATH, or name it in SMMIGRATE_NSYS."
)


def find_nsys() -> Path | None:
    """What SMMIGRATE_NSYS names, else the one on PATH, else the newest in a usual place."""
    if named := os.environ.get("SMMIGRATE_NSYS"):
        found = shutil.which(os.path.expanduser(named))
    else:
        found = shutil.which("nsys") or next(filter(None, map(_newest, _PLACES)), None)
    return Path(found).absolute() if found else None


def _newest(pattern: str) -> str | None:
    programs = filter(shutil.which, glob.glob(os.path.expandvars(pattern)))
    return max(programs, key=lambda path: list(map(int, re.findall(r"\d+", path))), default=None)

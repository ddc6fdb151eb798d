"""The programs that the tests run for real, from conda-forge and Debian."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from environments import CHECKOUT

FOLDER = CHECKOUT / ".venv-tools"
NSIGHT_FOLDER = CHECKOUT / ".venv-nsight"
# Debian's Prometheus accepts a sigv4 block and then sends unsigned requests.
CONDA_PACKAGES = ("prometheus=2.34.0", "shellcheck")


class Unavailable(Exception):
    pass


def prepare_tools() -> None:
    """Install what can be installed. The tests look on PATH for the rest, and skip without."""
    for program, install in (("prometheus", _from_conda), ("promtool", _promtool_from_debian)):
        if (FOLDER / "bin" / program).exists():
            continue
        try:
            install()
        except Unavailable as cause:
            sys.stderr.write(f"Tests that need {program} will skip unless it is on PATH: {cause}\n")


def prepare_nsys() -> Path | None:
    """The folder of Nsight Systems' command, which conda-forge has only inside Nsight Compute."""
    pattern = "nsight-compute-*/host/target-linux-x64/nsys"
    if not any(NSIGHT_FOLDER.glob(pattern)):
        try:
            _conda_create(NSIGHT_FOLDER, "--no-deps", "nsight-compute=2026.1")
        except Unavailable as cause:
            sys.stderr.write(f"Tests that need nsys will skip: {cause}\n")
    return next((found.parent for found in NSIGHT_FOLDER.glob(pattern)), None)


def _from_conda() -> None:
    _conda_create(FOLDER, *CONDA_PACKAGES)


def _conda_create(folder: Path, *arguments: str) -> None:
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise Unavailable(f"installing {' '.join(arguments)} takes micromamba, mamba or conda")
    sys.stderr.write(f"{folder.name}: install {' '.join(arguments)}\n")
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--yes", "--quiet", "--override-channels", "--channel", "conda-forge"]
    _run([installer, "create", *options, "--prefix", str(folder), *arguments], CHECKOUT)


def _promtool_from_debian() -> None:
    """conda-forge's build lacks it. Unpacking the package needs no root and starts no service."""
    if not shutil.which("apt-get"):
        raise Unavailable("it is part of every Prometheus release")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _run(["apt-get", "download", "prometheus"], scratch)
        _run(["dpkg-deb", "--extract", *map(str, scratch.glob("*.deb")), "."], scratch)
        unpacked = scratch / "usr" / "bin" / "promtool"
        if not unpacked.is_file():
            raise Unavailable("this system packages it apart: apt install promtool")
        (FOLDER / "bin").mkdir(parents=True, exist_ok=True)
        shutil.move(unpacked, FOLDER / "bin")


def _run(command: list[str], folder: Path) -> None:
    result = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode != 0:
        raise Unavailable(f"{command[0]} failed:\n{result.stdout}{result.stderr}")

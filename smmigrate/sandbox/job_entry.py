"""What a sandbox job's container runs: AWS's toolkit, with this file as its framework module.

AWS's framework images plug in the same way. It is copied into the job's folder and run from
there, so it imports nothing from smmigrate.
"""

import contextlib
import logging
import os
import re
import shlex
import signal
import sys
import threading
from pathlib import Path
from typing import Any

import psutil

# Also as the path of file:///opt/ml or sqlite:////opt/ml.
_OPT_ML = re.compile(rb"(?:(?<![\w./~])|(?<=://)|(?<=:///))/opt/ml(?![\w.-])")
_LARGEST_EDITED = 2**20


def relocated(text: bytes, root: str) -> bytes:
    return _OPT_ML.sub(lambda _: os.fsencode(root), text)


def relocate_code(code: Path, root: str) -> list[str]:
    """Point the unpacked copy's text files at the job's folder, and name those that changed."""
    changed = []
    for path in sorted(code.rglob("*")):
        if path.is_file() and not path.is_symlink() and path.stat().st_size <= _LARGEST_EDITED:
            before = path.read_bytes()
            if b"\0" not in before and (after := relocated(before, root)) != before:
                path.chmod(path.stat().st_mode | 0o200)
                path.write_bytes(after)
                changed.append(path.relative_to(code).as_posix())
    return changed


def train() -> None:
    from sagemaker_training import entry_point, environment, files, logging_config, modules

    env, root = environment.Environment(), os.environ["SAGEMAKER_BASE_DIR"]
    files.download_and_extract(env.module_dir, environment.code_dir)
    if changed := relocate_code(Path(environment.code_dir), root):
        _say(f"/opt/ml stands for {root} in this job's copy of {', '.join(changed)}.")

    modules.install = lambda *_: _skip_install("The package of setup.py")
    modules.install_requirements = lambda *_: _skip_install("requirements.txt")
    logging_config.log_script_invocation = _announce
    # The toolkit would run the script on its own Python, with its own packages.
    sys.executable = os.environ["SMMIGRATE_JOB_PYTHON"]
    search_path = os.pathsep.join([os.environ["SMMIGRATE_JOB_PYTHONPATH"], environment.code_dir])
    environment.write_env_vars = lambda given: os.environ.update(given, PYTHONPATH=search_path)
    entry_point.run(
        env.module_dir,
        env.user_entry_point,
        env.to_cmd_args(),
        env.to_env_vars(),
        capture_error=True,
    )
    logging.disable(logging.NOTSET)


def _skip_install(what: str) -> None:
    _say(f"{what} is not installed: the job has no network, and your packages stay as they are.")


def _announce(command: list[str], *_: Any) -> None:
    print(f"Invoking script with the following command: {shlex.join(command)}")
    Path(os.environ["SMMIGRATE_JOB_SIGNS"], "started").touch()


def _say(text: str) -> None:
    print(f"[sandbox] {text}")


def _end_with_the_worker(lifeline: int) -> None:
    """The pipe closes when the worker ends, even by SIGKILL."""
    os.read(lifeline, 1)
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_worker, args=[os.dup(0)], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # The toolkit's notes on setting up are about this machine, and would bury the script's lines.
    logging.disable(logging.INFO)
    from sagemaker_training import trainer

    trainer.train()
